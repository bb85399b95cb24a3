package settings

import (
	"math"
	"slices"
	"strconv"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	never = math.MaxInt64
	week  = 7 * 24 * 3600 * 1000

	// largestArray is Java's, and Kafka's way to write "no limit" for a buffer.
	largestArray = math.MaxInt32 - 8
)

// Topics is the catalogue of topic settings: those of Kafka 4.4, and a mirror's.
var Topics = newCatalogue("topic", slices.Concat(topicDefinitions, mirrorDefinitions))

var topicDefinitions = []Definition{
	Definition{Name: "cleanup.policy", Type: List, Default: "delete", choices: []string{"compact", "delete"}}.
		from("log.cleanup.policy").
		does("With delete, retention applies. With compact, each key keeps only its latest record. An empty list keeps everything."),
	long("retention.ms", millis, week, -1).from("log.retention.ms", "log.retention.minutes", "log.retention.hours").
		does("A segment is deleted once its newest record is this old; -1 is never."),
	long("retention.bytes", bytes, -1, math.MinInt64).from("log.retention.bytes").
		does("Old segments are deleted while a partition would still hold this much; -1 is no limit."),
	Definition{Name: "min.cleanable.dirty.ratio", Type: Double, Default: "0.5"}.from("log.cleaner.min.cleanable.ratio").
		does("Compaction starts when more than this share of the sealed segments has not been compacted."),
	long("min.compaction.lag.ms", millis, 0, 0).from("log.cleaner.min.compaction.lag.ms").
		does("How long after its append a record is safe from compaction."),
	long("max.compaction.lag.ms", millis, never, 1).from("log.cleaner.max.compaction.lag.ms").
		does("How long after its append a record is compacted whatever the ratio. Its segment is rolled for that."),
	long("delete.retention.ms", millis, week/7, 0).from("log.cleaner.delete.retention.ms").
		does("How long a tombstone stays once compaction has removed its key's earlier records."),
	integer("segment.bytes", bytes, 1<<30, mib).from("log.segment.bytes").
		does("The size at which a new segment starts."),
	integer("internal.segment.bytes", bytes, 0, 1).unset().hide().
		does("For tests: overrides segment.bytes, without its minimum. Described only once set."),
	long("segment.ms", millis, week, 1).from("log.roll.ms", "log.roll.hours").
		does("The age at which a new segment starts."),
	integer("max.message.bytes", bytes, mib+12, 0).from("message.max.bytes").
		does("The largest batch, as stored."),
	integer("min.insync.replicas", count, 1, 1).from(MinInSync).
		does("With fewer in-sync replicas, acks=all is refused and nothing is committed. At most the replication factor counts."),
	boolean(UncleanElection, false).from(UncleanElection).
		does("Whether a replica that may lack committed records leads when no other can. Those records are lost."),
	choice("compression.type", "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").from("compression.type").
		does("The codec of stored batches; producer keeps each as it came."),
	integer("compression.gzip.level", count, -1, 1).upTo(9).or("-1").from("compression.gzip.level").
		does("The level when the broker compresses with gzip."),
	integer("compression.lz4.level", count, 9, 1).upTo(17).from("compression.lz4.level").
		does("The level when the broker compresses with lz4."),
	integer("compression.zstd.level", count, 3, -131072).upTo(22).from("compression.zstd.level").
		does("The level when the broker compresses with zstd."),
	choice("message.timestamp.type", "CreateTime", "LogAppendTime").from("log.message.timestamp.type").
		does("Whether records keep the producer's time or get the broker's."),
	long("message.timestamp.before.max.ms", millis, never, 0).from("log.message.timestamp.before.max.ms").
		does("How far a CreateTime may lie behind the broker's clock."),
	long("message.timestamp.after.max.ms", millis, 3600*1000, 0).from("log.message.timestamp.after.max.ms").
		does("How far a CreateTime may lie ahead of the broker's clock."),
	boolean("remote.storage.enable", false).lacking("true", "remote storage").
		does("true is refused."),
	integer("max.decompressed.message.bytes", bytes, largestArray, largestArray).upTo(largestArray).
		from("max.decompressed.message.bytes").
		does("Only the default is accepted: max.inflated.batch.bytes bounds decompression."),

	// Stored and reported, with no effect.
	long("flush.messages", count, never, 1).from("log.flush.interval.messages"),
	long("flush.ms", millis, never, 0).from("log.flush.interval.ms"),
	boolean("preallocate", false).from("log.preallocate"),
	long("segment.jitter.ms", millis, 0, 0).from("log.roll.jitter.ms", "log.roll.jitter.hours"),
	integer("segment.index.bytes", bytes, 10*mib, 4).from("log.index.size.max.bytes"),
	integer("index.interval.bytes", bytes, 4*kib, 0).from("log.index.interval.bytes"),
	long("file.delete.delay.ms", millis, 60*1000, 0).from("log.segment.delete.delay.ms"),
	{Name: "leader.replication.throttled.replicas", Type: List, pattern: throttledReplicas},
	{Name: "follower.replication.throttled.replicas", Type: List, pattern: throttledReplicas},
	long("local.retention.ms", millis, -2, -2).from("log.local.retention.ms"),
	long("local.retention.bytes", bytes, -2, -2).from("log.local.retention.bytes"),
	long("remote.copy.lag.ms", millis, 0, -1).from("log.remote.copy.lag.ms"),
	long("remote.copy.lag.bytes", bytes, -1, -1).from("log.remote.copy.lag.bytes"),
	boolean("remote.log.copy.disable", false),
	boolean("remote.log.delete.on.disable", false),
	boolean("errors.deadletterqueue.group.enable", false),
}

var throttledReplicas = matchingWhole(`\*|(\d+:\d+)?(,(\d+:\d+)?)*`)

// Topic is the settings in force for one topic. A limit of -1 is no limit.
type Topic struct {
	RetentionMillis, RetentionBytes       int64
	SegmentBytes, SegmentMillis           int64
	TimestampBeforeMax, TimestampAfterMax int64 // In milliseconds.
	MaxMessageBytes                       int
	MinCompactionLag, MaxCompactionLag    int64 // In milliseconds.
	TombstoneMillis                       int64
	DirtyRatio                            float64
	Delete, Compact                       bool   // What cleanup.policy has.
	Compression                           string // producer, uncompressed, or a codec.
	CompressionLevel                      int    // Of that codec; 0 is its default.
	AppendTime                            bool
	Mirror                                MirrorState
}

// TopicSettings returns the topic settings that are in force.
func (l Layers) TopicSettings() Topic {
	r := reader{l, Topics}
	policy := splitList(r.text("cleanup.policy"))
	t := Topic{
		RetentionMillis:    max(r.int64("retention.ms"), -1),
		RetentionBytes:     max(r.int64("retention.bytes"), -1),
		SegmentBytes:       r.int64("segment.bytes"),
		SegmentMillis:      r.int64("segment.ms"),
		TimestampBeforeMax: r.int64("message.timestamp.before.max.ms"),
		TimestampAfterMax:  r.int64("message.timestamp.after.max.ms"),
		MaxMessageBytes:    r.int("max.message.bytes"),
		MinCompactionLag:   r.int64("min.compaction.lag.ms"),
		MaxCompactionLag:   r.int64("max.compaction.lag.ms"),
		TombstoneMillis:    r.int64("delete.retention.ms"),
		Delete:             slices.Contains(policy, "delete"),
		Compact:            slices.Contains(policy, "compact"),
		Compression:        r.text("compression.type"),
		AppendTime:         r.text("message.timestamp.type") == "LogAppendTime",
		Mirror:             l.Topic.MirrorState(),
	}
	t.DirtyRatio, _ = strconv.ParseFloat(r.text("min.cleanable.dirty.ratio"), 64) // Checked on entry.
	if size := r.int64("internal.segment.bytes"); size > 0 {
		t.SegmentBytes = size
	}
	if level := Topics.byName["compression."+t.Compression+".level"]; level != nil && r.text(level.Name) != level.Default {
		t.CompressionLevel = r.int(level.Name)
	}
	return t
}
