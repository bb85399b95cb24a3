import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** A producer on Kafka's Java client, as producers.go describes. Its argument is the brokers. */
public class Writer {
    public static void main(String[] args) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", args[0]);
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            for (String line; (line = input.readLine()) != null; ) {
                String[] f = line.split(" ", 4);
                producer.send(new ProducerRecord<>(f[0], Integer.parseInt(f[1]), null, f[3]), (stored, error) ->
                        System.out.println(f[0] + " " + f[1] + " " + f[2] + " " + (error == null ? stored.offset() : error)));
            }
        }
    }
}
