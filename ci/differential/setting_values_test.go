package differential

const minInSync, noSuchSetting = "min.insync.replicas", "no.such.setting"

// A setting is a name, and values at and beyond its limits.
type setting struct {
	name   string
	values []string
}

var (
	numbers  = []string{"-3", "-2", "-1", "0", "1", "4", "1048575", "1048576", "2147483647", "2147483648", "9223372036854775807"}
	levels   = []string{"-131073", "-1", "0", "1", "9", "10", "17", "18", "22", "23"}
	booleans = []string{"true", "false", "TRUE", "1"}
	ratios   = []string{"0", "0.25", "1", "1.5", "-0.1", "1e-1"}
	policies = []string{"delete", "compact", "compact,delete", "delete, compact", "delete,delete", "shred", ""}
	codecs   = []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd", "none", "GZIP"}
	clocks   = []string{"CreateTime", "LogAppendTime", "createtime"}
	replicas = []string{"*", "0:1", "0:1,1:1", "0", ""}
	// oddValues are tried on every setting.
	oddValues = []*string{nil, new(""), new("many"), new(" 2000000 "), new("+2000000"), new("2000000.0"), new("1MiB")}

	topicSettings = []setting{
		{"cleanup.policy", policies}, {"cleanup.policy", policies}, {"compression.type", codecs},
		{"compression.gzip.level", levels}, {"compression.lz4.level", levels}, {"compression.zstd.level", levels},
		{"delete.retention.ms", numbers}, {"file.delete.delay.ms", numbers}, {"flush.messages", numbers}, {"flush.ms", numbers},
		{"follower.replication.throttled.replicas", replicas}, {"leader.replication.throttled.replicas", replicas},
		{"index.interval.bytes", numbers}, {"local.retention.bytes", numbers}, {"local.retention.ms", numbers},
		{"max.compaction.lag.ms", numbers}, {"min.compaction.lag.ms", numbers}, {"min.cleanable.dirty.ratio", ratios},
		{"max.message.bytes", numbers}, {minInSync, numbers}, {"message.timestamp.type", clocks},
		{"message.timestamp.after.max.ms", numbers}, {"message.timestamp.before.max.ms", numbers},
		{"remote.storage.enable", booleans}, {"remote.log.copy.disable", booleans}, {"unclean.leader.election.enable", booleans},
		{"retention.bytes", numbers}, {"retention.ms", numbers}, {"segment.bytes", numbers}, {"segment.ms", numbers},
		{"segment.jitter.ms", numbers}, {noSuchSetting, booleans},
	}
	brokerSettings = []setting{
		{"log.cleanup.policy", policies}, {"compression.type", codecs}, {"log.message.timestamp.type", clocks},
		{"log.retention.ms", numbers}, {"log.retention.bytes", numbers}, {"log.roll.ms", numbers}, {"log.segment.bytes", numbers},
		{"message.max.bytes", numbers}, {"log.cleaner.delete.retention.ms", numbers}, {"log.cleaner.min.cleanable.ratio", ratios},
		{"log.cleaner.min.compaction.lag.ms", numbers}, {"log.cleaner.max.compaction.lag.ms", numbers},
		{"log.retention.hours", numbers}, {"auto.create.topics.enable", booleans}, {"group.max.size", numbers},
		{noSuchSetting, booleans},
	}
	groupSettings = []setting{
		{"consumer.session.timeout.ms", []string{"0", "44999", "45000", "1800000", "1800001"}},
		{"consumer.heartbeat.interval.ms", []string{"0", "4999", "5000", "15000", "15001"}},
		{"consumer.assignment.interval.ms", []string{"-2", "-1", "0", "15000", "15001"}},
		{noSuchSetting, booleans},
	}
)
