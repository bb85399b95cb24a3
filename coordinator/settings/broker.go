package settings

import (
	"math"
	"slices"
)

// Brokers is the catalogue of broker settings.
var Brokers = newCatalogue("broker", slices.Concat(
	readOnly(nodeDefinitions), readOnly(cleanerDefinitions), readOnly(coordinatorDefinitions), readOnly(transactionDefinitions),
	readOnly(clusterDefinitions), readOnly(loginDefinitions), dynamicDefinitions, accessDefinitions, topicDefaults(), threadDefinitions))

var nodeDefinitions = []Definition{
	boolean("auto.create.topics.enable", true).does("Whether a client that asks for an unknown topic creates it."),
	boolean("delete.topic.enable", true).does("Whether topics may be deleted."),
	integer("num.partitions", count, 1, 1).does("The partitions of a topic created without a number."),
	Definition{Name: "broker.rack", Type: String}.unset().does("This node's rack or data centre. A partition's replicas are spread over racks."),

	integer("socket.request.max.bytes", bytes, 100*mib, 1).does("The largest Produce request. With little memory the default is lower."),
	integer("admin.request.max.bytes", bytes, 4*mib, kib).does("The largest request of any other kind."),
	integer("max.request.elements", count, 100_000, 1).does("The most array elements in one request."),
	integer("max.inflated.batch.bytes", bytes, 64*mib, kib).does("The largest batch once decompressed. With little memory the default is lower."),
	integer("max.connections", count, 10_000, 1).does("The most client connections. With little memory the default is lower."),
	integer("max.connections.per.ip", count, math.MaxInt32, 1).does("The most client connections from one address."),
	integer("max.connection.creation.rate", count, 0, 0).does("The most new client connections a second on this node; 0 is no limit."),
	integer("max.in.flight.requests", count, 64, 1).does("The most unanswered requests on one connection."),
	long("connections.max.idle.ms", millis, 600_000, 1).does("How long a connection may be idle."),
	long("request.read.timeout.ms", millis, 30_000, 1).does("How long a request may stay half sent."),
	integer("fetch.max.bytes", bytes, 55*mib, kib).does("The most bytes of records in one Fetch answer."),
	integer("max.partitions", count, 100_000, 1).does("The most partition replicas on one node. With little memory the default is lower."),
	integer("max.producer.ids.per.partition", count, 10_000, 1).does("The most producers that a partition remembers."),
	long("producer.state.max.bytes", bytes, 0, 0).
		does("The memory for the producers of all partitions, divided among the shards and data directories; 0 is a quarter of --memory."),
	integer("producer.id.expiration.ms", millis, week/7, 1).does("How long a partition remembers a silent producer."),

	long("log.retention.check.interval.ms", millis, 300_000, 1).does("How often retention is applied."),
	long("journal.bytes", bytes, 0, 64*kib).or("0").
		does("The journal of each shard in each data directory; 0 chooses from the filesystem's size."),
	integer("journal.bypass.bytes", bytes, 96*kib, 1).
		does("A partition that appends this much in one round syncs its segment and skips the journal."),
	integer("journal.commit.spacing.ms", millis, 0, 0).
		does("The least time between a shard's commits. 1 or 2 trades median latency for fewer writes and less CPU, where a host rations either."),
	long("checkpoint.bytes", bytes, 512*mib, 1).does("The bytes appended that start a checkpoint."),
	long("checkpoint.interval.ms", millis, 60_000, 1).does("The longest that appended bytes wait for a checkpoint."),
	long("disk.reserve.bytes", bytes, 16*mib, 0).does("Space held back so that a full disk can still delete."),
	long("log.scrubber.interval.ms", millis, 3*week/7, 0).does("How often each partition's files are read from the disk and checked; 0 is never."),
	long("log.scrubber.io.max.bytes.per.second", bytes, 32*mib, kib).does("The most that those checks read in a second, in each data directory."),
	long("metadata.log.max.record.bytes.between.snapshots", bytes, 20*mib, 1).
		does("How far the metadata log grows before a snapshot replaces it."),

	integer("log.retention.minutes", minutes, 0, -1).unset().does("Stands in for log.retention.ms."),
	integer("log.retention.hours", hours, 168, -1).does("Stands in for log.retention.minutes."),
	integer("log.roll.hours", hours, 168, 1).does("Stands in for log.roll.ms."),
	integer("log.roll.jitter.hours", hours, 0, 0),
}

// threadDefinitions size Kafka's thread pools, which have no counterpart here.
var threadDefinitions = []Definition{
	integer("background.threads", count, 10, 1),
	integer("log.cleaner.threads", count, 1, 0),
	integer("num.io.threads", count, 8, 1),
	integer("num.network.threads", count, 3, 1),
	integer("num.recovery.threads.per.data.dir", count, 2, 1),
	integer("num.replica.fetchers", count, 1, 1),
}

func readOnly(definitions []Definition) []Definition {
	definitions = slices.Clone(definitions)
	for i := range definitions {
		definitions[i].ReadOnly = true
	}
	return definitions
}

// topicDefaults derives, from each topic setting, the broker setting that is its
// default and follows the same rules.
func topicDefaults() (definitions []Definition) {
	for _, d := range topicDefinitions {
		if len(d.Synonyms) == 0 {
			continue
		}
		if d.Doc != "" {
			d.Doc = "The default of a topic's " + d.Name + "."
		}
		d.Name, d.Synonyms = d.Synonyms[0], d.Synonyms[1:]
		if len(d.Synonyms) > 0 || d.Name == "log.flush.interval.ms" {
			d = d.unset() // Kafka reports null for these.
		}
		definitions = append(definitions, d)
	}
	return definitions
}
