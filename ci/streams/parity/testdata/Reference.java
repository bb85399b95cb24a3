import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig.InternalConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.TopologyDescription;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Kafka Streams' side of the comparison. The arguments are the brokers, the application's id,
 * the state directory, and then one for each case. On SIGTERM it prints how many records each
 * case dropped.
 */
public class Reference {
    static final Serde<String> TEXT = Serdes.String();
    static final Serde<Long> LONG = Serdes.Long();

    /** A case reads topics of its own, since dropped records are counted by task. */
    record Case(String name, String kind, String operation, Duration size, Duration advance, Duration grace, boolean isFinal, boolean afterTable) {
        static Case parse(String argument) {
            var f = argument.split(",");
            return new Case(f[0], f[1], f[2], millis(f[3]), millis(f[4]), millis(f[5]), Boolean.parseBoolean(f[6]), Boolean.parseBoolean(f[7]));
        }

        void addTo(StreamsBuilder builder) {
            switch (kind) {
                case "tumbling", "hopping" -> timeWindows(builder);
                case "session" -> sessions(builder);
                case "table" -> tableJoin(builder);
                case "stream" -> streamJoin(builder);
                default -> throw new IllegalArgumentException(kind);
            }
        }

        void timeWindows(StreamsBuilder builder) {
            KStream<String, String> input = builder.stream(name + ".left");
            if (afterTable) {
                input = input.groupByKey().reduce((a, b) -> b, store(TEXT)).toStream();
            }
            var windows = input.groupByKey()
                    .windowedBy(TimeWindows.ofSizeAndGrace(size, grace).advanceBy(advance)).emitStrategy(emitStrategy());
            var key = WindowedSerdes.timeWindowedSerdeFrom(String.class, size.toMillis());
            switch (operation) {
                case "count" -> write(windows.count(windowStore(LONG)), key, LONG);
                case "reduce" -> write(windows.reduce(Reference::concatenate, windowStore(TEXT)), key, TEXT);
                default -> write(windows.aggregate(() -> 0L, Reference::add, windowStore(LONG)), key, LONG);
            }
        }

        void sessions(StreamsBuilder builder) {
            var windows = builder.<String, String>stream(name + ".left").groupByKey()
                    .windowedBy(SessionWindows.ofInactivityGapAndGrace(size, grace)).emitStrategy(emitStrategy());
            var key = WindowedSerdes.sessionWindowedSerdeFrom(String.class);
            switch (operation) {
                case "count" -> write(windows.count(sessionStore(LONG)), key, LONG);
                case "reduce" -> write(windows.reduce(Reference::concatenate, sessionStore(TEXT)), key, TEXT);
                default -> write(windows.aggregate(() -> 0L, Reference::add, Reference::merge, sessionStore(LONG)), key, LONG);
            }
        }

        void tableJoin(StreamsBuilder builder) {
            var table = builder.table(name + ".right", ranked(0), store(TEXT));
            var stream = rankedStream(builder, name + ".left", 1);
            var joined = operation.equals("left") ? stream.leftJoin(table, Reference::pair) : stream.join(table, Reference::pair);
            joined.to(name + ".java");
        }

        void streamJoin(StreamsBuilder builder) {
            var left = rankedStream(builder, name + ".left", 0);
            var right = rankedStream(builder, name + ".right", 1);
            var windows = JoinWindows.ofTimeDifferenceAndGrace(size, grace);
            var stores = StreamJoined.with(TEXT, TEXT, TEXT).withLoggingDisabled();
            var joined = operation.equals("left")
                    ? left.leftJoin(right, Reference::pair, windows, stores)
                    : left.join(right, Reference::pair, windows, stores);
            joined.to(name + ".java");
        }

        EmitStrategy emitStrategy() {
            return isFinal ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
        }

        /**
         * By default, Kafka Streams 4.4 keeps a window for its size and grace. When stream time jumps, the
         * store forgets windows before they are emitted, and their final results never come out. Retention
         * has no say in which records are late.
         */
        <V> Materialized<String, V, WindowStore<Bytes, byte[]>> windowStore(Serde<V> value) {
            return Reference.<V, WindowStore<Bytes, byte[]>>store(value).withRetention(Duration.ofDays(1));
        }

        /**
         * By default, the store hides a session in the last millisecond in which it is open, so a record
         * that belongs to it starts another, or overwrites it. A still longer retention would reopen
         * sessions that have closed.
         */
        <V> Materialized<String, V, SessionStore<Bytes, byte[]>> sessionStore(Serde<V> value) {
            return Reference.<V, SessionStore<Bytes, byte[]>>store(value).withRetention(size.plus(grace).plusMillis(1));
        }

        <V> void write(KTable<Windowed<String>, V> table, Serde<Windowed<String>> key, Serde<V> value) {
            table.toStream().to(name + ".java", Produced.with(key, value));
        }
    }

    static Duration millis(String text) { return Duration.ofMillis(Long.parseLong(text)); }

    // The results of these show which records went in, and in what order.
    static String concatenate(String a, String b) { return a + "+" + b; }
    static Long add(String key, String value, Long digest) { return digest * 31 + Long.parseLong(value); }
    static Long merge(String key, Long a, Long b) { return a * 37 + b; }
    static String pair(String left, String right) { return left + "&" + right; }

    /** The default store, RocksDB. Nothing restarts, so it needs no changelog. */
    static <V, S extends StateStore> Materialized<String, V, S> store(Serde<V> value) {
        return Materialized.<String, V, S>with(TEXT, value).withLoggingDisabled();
    }

    /**
     * A task takes the input whose next record is oldest. On a tie, Kafka Streams takes whichever its
     * heap has on top, which depends on what was fetched first. Doubling each time and adding
     * the input's rank picks one of the orders that it allows: the one that package streams promises.
     */
    static Consumed<String, String> ranked(int rank) {
        return Consumed.with(TEXT, TEXT).withTimestampExtractor((record, partitionTime) -> 2 * record.timestamp() + rank);
    }

    /** The join sees the true times. */
    static KStream<String, String> rankedStream(StreamsBuilder builder, String topic, int rank) {
        return builder.stream(topic, ranked(rank)).processValues(() -> new ContextualFixedKeyProcessor<String, String, String>() {
            @Override
            public void process(FixedKeyRecord<String, String> record) {
                context().forward(record.withTimestamp(record.timestamp() / 2));
            }
        });
    }

    static Properties settings(String brokers, String id, String stateDir) {
        var settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        settings.put("application.id", id);
        settings.put("state.dir", stateDir);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // A transaction that times out on a busy machine restarts its tasks, which then forget their
        // stream time. Without transactions nothing restarts, so each record is still processed once.
        settings.put("processing.guarantee", "at_least_once");
        settings.put("commit.interval.ms", 200);
        // Wait for an input that has records on the broker. All are written before the start.
        settings.put("max.task.idle.ms", 0);
        // The cache would fold together the updates that fall between two commits.
        settings.put("statestore.cache.max.bytes", 0);
        // Final results and unmatched records would come out at most once a second, by the
        // wall clock, and only when another record arrives.
        settings.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);
        settings.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
        return settings;
    }

    static void printDropped(Topology topology, KafkaStreams streams) {
        Map<String, String> caseOfSubtopology = new HashMap<>();
        for (var subtopology : topology.describe().subtopologies()) {
            for (var node : subtopology.nodes()) {
                if (node instanceof TopologyDescription.Sink sink) {
                    caseOfSubtopology.put(String.valueOf(subtopology.id()), sink.topic().replace(".java", ""));
                }
            }
        }
        Map<String, Long> dropped = new TreeMap<>();
        streams.metrics().forEach((name, metric) -> {
            if (name.name().equals("dropped-records-total")) {
                var subtopology = name.tags().get("task-id").split("_")[0];
                dropped.merge(caseOfSubtopology.get(subtopology), ((Double) metric.metricValue()).longValue(), Long::sum);
            }
        });
        dropped.forEach((name, count) -> System.out.println("dropped " + name + " " + count));
    }

    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        for (int i = 3; i < args.length; i++) {
            Case.parse(args[i]).addTo(builder);
        }
        var topology = builder.build();
        var streams = new KafkaStreams(topology, settings(args[0], args[1], args[2]));
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            printDropped(topology, streams);
            Runtime.getRuntime().halt(0); // Closing would only flush state that nobody reads.
        }));
        streams.start();
    }
}
