import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Apache Kafka's Java clients, as the mirror's tests use them: COMMAND SERVERS ARGUMENTS. */
public class Clients {
    static final Duration POLL = Duration.ofMillis(100);
    static final PrintStream out = new PrintStream(new BufferedOutputStream(System.out), false, StandardCharsets.UTF_8);
    static String servers;

    public static void main(String[] args) throws Exception {
        servers = args[1];
        switch (args[0]) {
            case "read" -> {
                List<String> topics = List.of(args).subList(2, args.length);
                read(topics, "read_committed");
                read(topics, "read_uncommitted");
            }
            case "group" -> group(args[2], args[3], args[4], Integer.parseInt(args[5]));
            case "write" -> {
                write(args[2], "idempotent");
                write(args[2], "transactional");
            }
            default -> throw new IllegalArgumentException(args[0]);
        }
        out.flush();
    }

    /** Prints whole topics. */
    static void read(List<String> topics, String isolation) {
        try (var consumer = consumer(Map.of("isolation.level", isolation))) {
            var partitions = new ArrayList<TopicPartition>();
            for (String topic : topics) {
                consumer.partitionsFor(topic).forEach(p -> partitions.add(new TopicPartition(topic, p.partition())));
            }
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                consumer.poll(POLL).forEach(r -> print(isolation + " " + r.topic(), r));
            }
        }
    }

    /** Prints at least so many records as a member of a group, and commits. */
    static void group(String topic, String protocol, String reset, int count) {
        try (var consumer = consumer(Map.of("group.id", topic + "-" + protocol, "group.protocol", protocol, "auto.offset.reset", reset,
                "isolation.level", "read_committed", "max.poll.records", "7"))) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var r : consumer.poll(POLL)) {
                    print("record", r);
                    count--;
                }
            }
            consumer.commitSync();
        }
    }

    /** Writes one record to each partition, and prints the outcome. */
    static void write(String topic, String kind) throws InterruptedException {
        boolean transactional = kind.equals("transactional");
        var config = new HashMap<String, Object>(Map.of("bootstrap.servers", servers, "enable.idempotence", "true"));
        if (transactional) {
            config.put("transactional.id", topic + "-java");
        }
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            if (transactional) {
                producer.initTransactions();
                producer.beginTransaction();
            }
            for (var p : producer.partitionsFor(topic)) {
                producer.send(new ProducerRecord<>(topic, p.partition(), "java", kind)).get();
            }
            if (transactional) {
                producer.commitTransaction();
            }
            out.println(kind + " written");
        } catch (ExecutionException e) {
            out.println(kind + (e.getCause() instanceof RetriableException ? " gave up: " : " refused: ") + e.getCause());
        }
    }

    static KafkaConsumer<String, String> consumer(Map<String, String> settings) {
        var config = new HashMap<String, Object>(Map.of("bootstrap.servers", servers, "auto.offset.reset", "earliest",
                "enable.auto.commit", "false", "fetch.max.wait.ms", "50"));
        config.putAll(settings);
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    static void print(String prefix, ConsumerRecord<String, String> r) {
        out.println(prefix + " " + r.partition() + " " + r.offset() + " " + r.timestamp() + " " + r.key() + " "
                + Objects.requireNonNullElse(r.value(), "NULL"));
    }
}
