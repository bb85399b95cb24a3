import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Takes BROKER TOPIC RACK COUNT. Reads partition 0, and prints the replica that it was sent to, then the entries. */
public class Near {
    public static void main(String[] args) {
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "client.rack", args[2], "auto.offset.reset", "earliest");
        List<String> entries = new ArrayList<>();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.assign(List.of(new TopicPartition(args[1], 0)));
            while (entries.size() < Integer.parseInt(args[3])) {
                for (var r : consumer.poll(Duration.ofMillis(100))) {
                    entries.add(r.partition() + "\t" + r.offset() + "\t" + r.timestamp() + "\t" + r.key() + "\t" + r.value());
                }
            }
            consumer.metrics().forEach((name, metric) -> {
                if (name.name().equals("preferred-read-replica")) {
                    System.out.println(metric.metricValue());
                }
            });
        }
        entries.forEach(System.out::println);
    }
}
