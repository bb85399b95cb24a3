import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** A producer on Kafka's Java client, as producers.go describes. Its arguments are the brokers and the login's file. */
public class Writer {
    public static void main(String[] args) throws Exception {
        var config = new Properties();
        config.load(new FileReader(args[1]));
        config.put("bootstrap.servers", args[0]);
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
