import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs many programs in one JVM. It reads lines of a class and its arguments, with tabs between them,
 * and answers each with the exit status and, in base64, the standard output and error.
 */
public class Host {
    static Integer status;
    static volatile ByteArrayOutputStream err = new ByteArrayOutputStream();

    public static void main(String[] none) throws Exception {
        Exit.setExitProcedure((code, message) -> {
            // A tool may catch this, and exit again.
            status = status == null ? code : status;
            throw new Error("exit " + code);
        });
        var answers = System.out;
        var complaints = System.err;
        Runtime.getRuntime().addShutdownHook(new Thread(() -> explain(complaints)));
        var commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            var out = new ByteArrayOutputStream();
            err = new ByteArrayOutputStream();
            System.setOut(new PrintStream(out, true, UTF_8));
            System.setErr(new PrintStream(err, true, UTF_8));
            int code = run(line.split("\t"));
            var base64 = Base64.getEncoder();
            answers.println(code + "\t" + base64.encodeToString(out.toByteArray()) + "\t" + base64.encodeToString(err.toByteArray()));
        }
    }

    /** Tells where the threads of a program that is stopped stand, and what it had printed. */
    static void explain(PrintStream to) {
        Thread.getAllStackTraces().forEach((thread, stack) -> to.println(thread.getName() + " " + Arrays.toString(stack)));
        to.println(err.toString(UTF_8));
    }

    static int run(String[] words) throws Exception {
        status = null;
        try {
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, (Object) Arrays.copyOfRange(words, 1, words.length));
        } catch (InvocationTargetException e) {
            if (status == null) {
                e.getCause().printStackTrace();
                return 1;
            }
        }
        return status == null ? 0 : status;
    }
}

/** Takes "PROPERTIES send TOPIC FILE" or "PROPERTIES receive TOPIC GROUP COUNT", and ends by telling how it was throttled. */
class Visitor {
    public static void main(String[] args) throws Exception {
        var config = new Properties();
        try (var file = new FileReader(args[0], UTF_8)) {
            config.load(file);
        }
        if (args[1].equals("send")) {
            send(config, args[2], args[3]);
        } else {
            receive(config, args[2], args[3], Integer.parseInt(args[4]));
        }
    }

    static void send(Properties config, String topic, String file) throws Exception {
        try (var lines = new BufferedReader(new FileReader(file, UTF_8));
                var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            List<Future<?>> answers = new ArrayList<>();
            for (String line; (line = lines.readLine()) != null; ) {
                String[] f = line.split("\t");
                answers.add(producer.send(new ProducerRecord<>(topic, f[0], f[1]), (stored, failure) -> {
                    if (failure != null) {
                        System.err.println(failure); // The next line may not come until this one is stored.
                    }
                }));
            }
            for (Future<?> answer : answers) {
                answer.get();
            }
            report(producer.metrics(), "produce-throttle-time-max");
        }
    }

    static void receive(Properties config, String topic, String group, int count) {
        config.putAll(Map.of("group.id", group, "auto.offset.reset", "earliest"));
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var r : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(r.key() + "\t" + r.value());
                    count--;
                }
            }
            consumer.commitSync();
            report(consumer.metrics(), "fetch-throttle-time-max");
        }
    }

    static void report(Map<MetricName, ? extends Metric> metrics, String name) {
        metrics.forEach((key, metric) -> {
            if (key.name().equals(name)) {
                System.err.println(name + "=" + metric.metricValue());
            }
        });
    }
}
