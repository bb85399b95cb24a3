import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.FileReader;
import java.io.IOException;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/**
 * The twin of bench/cmd/counter. A line on descriptor 3 begins a job and the next one ends it.
 * A byte on descriptor 4 says that it is idle. docs/bench.md gives the reasons for the settings.
 */
public class Counter {
    record Job(String broker, String id, String input, String output, Duration window, Duration grace, String stateDir) {
        static Job parse(String line) {
            String[] f = line.split("\t", -1);
            return new Job(f[0], f[1], f[2], f[3], Duration.ofMillis(Long.parseLong(f[4])), Duration.ofMillis(Long.parseLong(f[5])), f[6]);
        }

        boolean onDisk() {
            return !stateDir.isEmpty();
        }
    }

    public static void main(String[] args) throws IOException {
        try (var orders = new BufferedReader(new FileReader("/dev/fd/3")); var answers = new FileOutputStream("/dev/fd/4")) {
            answers.write('\n');
            for (String line; (line = orders.readLine()) != null; ) {
                Job job = Job.parse(line);
                var streams = new KafkaStreams(topology(job), settings(job));
                streams.setUncaughtExceptionHandler(failure -> {
                    failure.printStackTrace();
                    Runtime.getRuntime().halt(1);
                    return null;
                });
                streams.start();
                orders.readLine();
                streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
                streams.cleanUp();
                System.gc();
                answers.write('\n');
            }
        }
    }

    static Topology topology(Job job) {
        var builder = new StreamsBuilder();
        var byKey = builder.stream(job.input, Consumed.with(Serdes.String(), Serdes.ByteArray())).groupByKey();
        if (job.window.isZero()) {
            var store = job.onDisk() ? Stores.persistentTimestampedKeyValueStore("counts") : Stores.inMemoryKeyValueStore("counts");
            byKey.count(Materialized.as(store)).toStream().to(job.output, Produced.with(Serdes.String(), Serdes.Long()));
        } else {
            var windowedKeys = WindowedSerdes.timeWindowedSerdeFrom(String.class, job.window.toMillis());
            finalCounts(job, byKey).toStream().to(job.output, Produced.with(windowedKeys, Serdes.Long()));
        }
        return builder.build();
    }

    static KTable<Windowed<String>, Long> finalCounts(Job job, KGroupedStream<String, byte[]> byKey) {
        // A day's retention keeps RocksDB from making and dropping a database for each window of the replay.
        var store = job.onDisk()
            ? Stores.persistentTimestampedWindowStore("counts", Duration.ofDays(1), job.window, false)
            : Stores.inMemoryWindowStore("counts", job.window.plus(job.grace), job.window, false);
        var windowed = byKey.windowedBy(TimeWindows.ofSizeAndGrace(job.window, job.grace));
        if (System.getProperty("emit", "close").equals("close")) {
            return windowed.emitStrategy(EmitStrategy.onWindowClose()).count(Materialized.as(store));
        }
        return windowed.count(Materialized.as(store)).suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()));
    }

    static Properties settings(Job job) {
        var p = new Properties();
        p.put("bootstrap.servers", job.broker);
        p.put("application.id", job.id);
        p.put("processing.guarantee", "exactly_once_v2");
        p.put("commit.interval.ms", "100");
        p.put("num.stream.threads", "2");
        // By default it looks for closed windows once a second, and so would hold back the last ones.
        p.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        p.put("enable.metrics.push", "false");
        p.put("receive.buffer.bytes", "-1");
        p.put("send.buffer.bytes", "-1");
        p.put("producer.batch.size", "262144");
        p.put("restore.consumer.max.poll.records", "10000");
        if (job.onDisk()) {
            p.put("state.dir", job.stateDir);
        }
        return p;
    }
}
