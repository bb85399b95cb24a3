import javassist.ClassPool;
import javassist.CtClass;

/**
 * Writes a KafkaProducer whose commitTransaction() first calls flush(), into a directory that
 * goes first on the class path. Without that, a commit can overtake its last records:
 * see docs/compatibility.md. Javassist comes with Connect.
 */
public class FlushFirst {
    public static void main(String[] args) throws Exception {
        if (args.length != 1) {
            System.err.println("usage: java -cp KAFKA_JARS FlushFirst.java DIRECTORY");
            System.exit(2);
        }
        CtClass producer = ClassPool.getDefault().get("org.apache.kafka.clients.producer.KafkaProducer");
        producer.getDeclaredMethod("commitTransaction").insertBefore("flush();");
        producer.writeFile(args[0]);
    }
}
