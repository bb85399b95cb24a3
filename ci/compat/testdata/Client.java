import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Drives Kafka's Java client for java_test.go: "write BROKER PLAN" or "read BROKER TOPIC,...". */
public class Client {
    static final String FIELD_END = "\037";
    static final String RECORD_END = "\036";

    public static void main(String[] args) throws Exception {
        if (args[0].equals("read")) {
            read(args[1], args[2].split(","));
            return;
        }
        for (String line : Files.readAllLines(Path.of(args[2]), UTF_8)) {
            String[] f = line.split("\t");
            write(args[1], new TopicPartition(f[0], Integer.parseInt(f[1])), f[2], f[3], Path.of(f[4]));
        }
    }

    static void write(String broker, TopicPartition to, String codec, String headers, Path file) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "compression.type", codec);
        try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
            List<Future<?>> answers = new ArrayList<>();
            // Latin-1 maps each byte to one character and back.
            for (String text : Files.readString(file, ISO_8859_1).split(RECORD_END)) {
                String[] f = text.split(FIELD_END);
                var record = new ProducerRecord<>(to.topic(), to.partition(), f[0].getBytes(ISO_8859_1), f[1].getBytes(ISO_8859_1));
                for (String header : headers.split(",")) {
                    String[] h = header.split("=");
                    record.headers().add(h[0], h[1].getBytes(UTF_8));
                }
                answers.add(producer.send(record));
            }
            for (Future<?> answer : answers) {
                answer.get();
            }
        }
    }

    static void read(String broker, String[] topics) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", broker);
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
                var out = new BufferedOutputStream(System.out)) {
            List<TopicPartition> partitions = new ArrayList<>();
            for (String topic : topics) {
                consumer.partitionsFor(topic).forEach(p -> partitions.add(new TopicPartition(topic, p.partition())));
            }
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    print(out, record);
                }
            }
        }
    }

    static void print(OutputStream out, ConsumerRecord<byte[], byte[]> r) throws Exception {
        var headers = new StringJoiner(",", FIELD_END, FIELD_END);
        r.headers().forEach(h -> headers.add(h.key() + "=" + new String(h.value(), UTF_8)));
        out.write((r.topic() + FIELD_END + r.partition() + FIELD_END + r.offset() + FIELD_END).getBytes(UTF_8));
        out.write(r.key());
        out.write(headers.toString().getBytes(UTF_8));
        out.write(r.value());
        out.write(RECORD_END.getBytes(UTF_8));
    }
}
