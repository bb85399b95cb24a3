package results

import (
	"fmt"
	"strconv"
	"time"
)

// A Contender is what was measured.
type Contender string

// The contenders.
const (
	Millrace     Contender = "millrace"      // default settings; --memory is a quarter of the limit
	KafkaDefault Contender = "kafka-default" // answers from the page cache
	KafkaFsync   Contender = "kafka-fsync"   // flush.messages=1; runs Million (Lean), SmallBatches, Bulk, Single and Groups (Classic)
	Host         Contender = "host"          // no broker; runs only Limits
)

// Millrace with one choice changed. Each runs Million (Lean) and SmallBatches (100
// partitions), and the last two run Bulk. Compare the first three with Millrace,
// and the last two only with each other, since both are on loop devices.
const (
	MillracePortable  Contender = "millrace-portable"   // --io portable
	MillraceTwoShards Contender = "millrace-two-shards" // --shards 2
	MillraceNoJournal Contender = "millrace-no-journal" // journal.bypass.bytes=1: a sync per segment
	MillraceExt4      Contender = "millrace-ext4"
	MillraceXFS       Contender = "millrace-xfs"
)

// A cluster of Millrace with one setting changed.
const (
	MillraceSpaced        Contender = "millrace-spaced"          // journal.commit.spacing.ms=2; runs ClusterLatency
	MillraceOneLargeFetch Contender = "millrace-one-large-fetch" // The next, with a fetch of Kafka's size
	MillraceOneFetch      Contender = "millrace-one-fetch"       // replica.fetch.pipeline.depth=1; runs Distance
	MillracePatient       Contender = "millrace-patient"         // replica.slow.sync.ms=0; runs SlowDisk
)

// KafkaEager is KafkaDefault with a back-off of 1 ms on CONCURRENT_TRANSACTIONS, in the
// broker and in the client. It runs Transactions.
const KafkaEager Contender = "kafka-eager"

// The copiers. They take turns between the same two brokers, which are Millrace.
const (
	MillraceMirror Contender = "millrace-mirror"
	MirrorMaker    Contender = "mirrormaker" // Apache Kafka's MirrorMaker 2
)

// The stream processors. They take turns on the same broker, which is Millrace.
const (
	MillraceStreams Contender = "millrace-streams" // the Go library
	KafkaStreams    Contender = "kafka-streams"
)

// A Scenario is a kind of load. Unless it says otherwise, Millrace and KafkaDefault
// run it, with the lean driver, acks=all, 16 partitions and 100 incompressible bytes
// a record, and it has no variant.
//
// Every scenario but Limits, Start, FanOut and Groups has the load metrics; those
// with a live consumer also have the end-to-end ones.
type Scenario string

// The scenarios.
const (
	// Limits is the machine's own. It has only the machine metrics.
	Limits Scenario = "limits"
	// Million offers 1,000,000 records a second, with a live consumer. Variants: Lean
	// and Franz. Curve is its end-to-end latency. BrokerCores and PeakRSS of Lean are
	// the cost at equal load.
	Million Scenario = "million"
	// Load is Million (Lean) at other rates. Variants: Count of each of LoadRates. The
	// point for 1,000,000 is Million's. If RecordsPerSecond is well under Offered, the
	// rate was not held.
	Load Scenario = "load"
	// SmallBatches sends 1 KiB batches from 100 connections as fast as they are
	// answered, without a consumer. Variants: Count of each of PartitionCounts.
	SmallBatches Scenario = "small-batches"
	// Bulk writes twice the memory limit (on a loop image, once) as 1,000-byte records in
	// 1 MB batches, without a consumer. It adds WriteAmplification.
	Bulk Scenario = "bulk"
	// Single sends one record at a time to one partition, without a consumer.
	Single Scenario = "single"
	// FanOut has 8 readers read the same cached records, checking offsets. It has
	// ReadBytesPerSecond, DiskReadBytesPerSecond, the three kinds of cores and PeakRSS.
	FanOut Scenario = "fan-out"
	// ColdReader offers 250,000 records a second, first alone and then beside a reader
	// that takes an uncached backlog as fast as it can. The load metrics are those beside
	// the reader. It adds AloneAckP50, AloneAckP99, ReadBytesPerSecond and
	// DiskReadBytesPerSecond.
	ColdReader Scenario = "cold-reader"
	// Stored writes as fast as it can to a topic whose retention.bytes is reached, so
	// that retention is deleting. Millrace only. Variants: Stored1GB and Stored30GB. It
	// adds StoredBytes, SeekP50, SeekP99, StartSeconds and CrashStartSeconds.
	Stored Scenario = "stored"
	// Burst offers 500,000 records a second, and three times that for 10 s, with one live
	// consumer at full speed and one held to 1,000,000 a second. It adds Lost, Recovered,
	// RecoverySeconds and a Timeline. Compare Millrace's PeakRSS with Run.MemoryBudget.
	Burst Scenario = "burst"
	// Start has only FirstStartSeconds and StartSeconds.
	Start Scenario = "start"
	// Wide offers 20,000 records a second from 5,000 connections to 10,000 partitions,
	// with a live consumer. Millrace only. It adds IdleCores and IdleRSS. Compare
	// PeakRSS with Run.MemoryBudget.
	Wide Scenario = "wide"
	// Codecs writes 500-byte JSON records as fast as it can, with a live consumer.
	// Variants: Uncompressed, and ByClient and ByBroker of each of CodecNames. It adds
	// StoredRatio.
	Codecs Scenario = "codecs"
	// Groups has 500 members share 2,000 partitions. Variants: Classic and Consumer. It
	// has the group metrics, and over the commits the three kinds of cores and PeakRSS.
	// KafkaFsync has no rebalance figures.
	Groups Scenario = "groups"
	// Compaction offers 100,000 records a second, first alone and then while another topic,
	// of 10 million keys, is compacted. The load metrics are those beside the cleaner, but
	// PeakRSS covers all its work. It adds AloneAckP50, AloneAckP99, CompactedInWindow and
	// CompactionSeconds. KafkaDefault runs only the last round.
	Compaction Scenario = "compaction"
)

// The scenarios of three nodes, with three replicas and min.insync.replicas=2. Each
// reads everything back. Figures of the broker are sums over the nodes.
const (
	// ClusterSmallBatches is SmallBatches at 100 partitions. It adds CPUPerRecord and FewestInSync.
	ClusterSmallBatches Scenario = "cluster-small-batches"
	// ClusterLatency is Load at 100,000 records a second, with the same additions.
	ClusterLatency Scenario = "cluster-latency"
	// ClusterBulk is Bulk for half the memory limit, with the same additions.
	ClusterBulk Scenario = "cluster-bulk"
	// Failover takes a node away under a light load. Variants: KillLeader, KillController and
	// SilentLeader. It has only ElectionSeconds, JavaGapSeconds and, after a kill, FranzGapSeconds.
	Failover Scenario = "failover"
	// Distance writes 64 KiB batches from 64 connections to one partition, with 10 ms of round
	// trip between the nodes. DriverCores includes the proxies. It adds FewestInSync.
	Distance Scenario = "distance"
	// SlowDisk offers 10,000 records a second, and throttles one follower's disk. Millrace only.
	// It adds Recovered, RecoverySeconds, WorstSecondP50, FewestInSync and a Timeline.
	SlowDisk Scenario = "slow-disk"
	// Transactions has franz-go producers commit back to back, beside a read_committed consumer.
	// Variants: OneProducer, OneProducerV1 and ManyProducers. In place of the load metrics it has the
	// transaction metrics, CommitP50 and CommitP99 of EndTxn, FewestInSync, the cores and PeakRSS.
	Transactions Scenario = "transactions"
)

// QuotaRate is a tenant's quota, in bytes a second.
const QuotaRate = 10e6

// The scenarios of tenants, who log in over TLS and are subject to ACLs.
const (
	// Quota has a tenant write and read all it can. Variants: Stock, Deaf and Reconnecting. It has FloodBytesPerSecond,
	// FetchedBytesPerSecond, the late form of each, WindowSeconds, the cores and PeakRSS, and runs only the last round.
	Quota Scenario = "quota"
	// Neighbour offers 2,000 records a second, before, beside and after another tenant's flood. Variants: Obedient,
	// Deaf and Reconnecting. AckP50 and AckP99 are of the records beside the flood, and AloneAckP50 and AloneAckP99 of those
	// without. It adds AckP99Ratio, TypicalAckP99Ratio, OnsetAckP99, WorstAckP99, WorstAloneAckP99, FloodBytesPerSecond and the Timeline.
	Neighbour Scenario = "neighbour"
	// TLS is SmallBatches at 100 partitions, Bulk for half the limit, and FanOut to 4 readers. Variants: InPlaintext
	// and Encrypted of SmallWrites, BulkWrites and Reads. It adds MovedBytesPerSecond, CPUPerRecord and CPUPerGigabyte.
	TLS Scenario = "tls"
)

// The scenarios of the copiers. Figures of the broker are sums over both, and CompilerCores is the copier's.
const (
	// MirrorDrain copies a backlog. Variants: Across each of MirrorRoundTrips, for each of MirrorCodecs.
	// In place of the load metrics it has the mirror metrics, the cores and PeakRSS.
	MirrorDrain Scenario = "mirror-drain"
	// MirrorLag offers MirrorRate records a second at the source, with a live consumer at the target.
	// Variants: Across each of MirrorRoundTrips, uncompressed. It adds CopierCores and CopierRSS.
	MirrorLag Scenario = "mirror-lag"
)

// The scenarios of the stream processors. Variants: StateKinds.
const (
	// StreamsCount counts a backlog by key in tumbling windows, exactly once. In place of the load metrics it has
	// the streams metrics but RestoreSeconds, the cores and PeakRSS. CompilerCores is the processor's.
	StreamsCount Scenario = "streams-count"
	// StreamsRestore starts a count whose changelog has a million keys. It has only RestoreSeconds.
	StreamsRestore Scenario = "streams-restore"
)

// MirrorRate is the records a second at which lag is measured.
const MirrorRate = 20_000

// A Variant tells the cases of one scenario apart.
type Variant string

// The variants with fixed names.
const (
	Only         Variant = "" // of a scenario with one case
	Lean         Variant = "lean"
	Franz        Variant = "franz"
	Stored1GB    Variant = "1GB"
	Stored30GB   Variant = "30GB"
	Uncompressed Variant = "none"
	Classic      Variant = "classic"
	Consumer     Variant = "consumer"

	KillLeader     Variant = "kill-leader"     // SIGKILL for a node that is not the controller
	KillController Variant = "kill-controller" // SIGKILL for the controller, which leads a partition too
	SilentLeader   Variant = "silent-leader"   // KillLeader with SIGSTOP

	OneProducer   Variant = "one"
	OneProducerV1 Variant = "one-v1" // in version 1 of the transaction protocol
	ManyProducers Variant = "many"   // 64

	Stock        Variant = "stock"        // franz-go, which waits out the throttle
	Obedient     Variant = "obedient"     // lean clients that do so too
	Deaf         Variant = "deaf"         // those that ignore it
	Reconnecting Variant = "reconnecting" // and connect anew for each request

	SmallWrites Variant = "small"
	BulkWrites  Variant = "bulk"
	Reads       Variant = "read"

	InMemory Variant = "memory"
	OnDisk   Variant = "disk" // Pebble, or RocksDB
)

// MirrorDistance is the round trip between two distant sites.
const MirrorDistance = 50 * time.Millisecond

// The values that the other variants are made from.
var (
	LoadRates       = []int{100_000, 250_000, 500_000, 2_000_000}
	PartitionCounts = []int{1, 10, 100, 1000}
	CodecNames      = []string{"gzip", "snappy", "lz4", "zstd"}

	MirrorCodecs     = []string{"none", "lz4"}
	MirrorRoundTrips = []time.Duration{0, MirrorDistance}

	StateKinds = []Variant{InMemory, OnDisk}
)

// Count is the variant for a rate or a number of partitions.
func Count(n int) Variant { return Variant(strconv.Itoa(n)) }

// Across is the variant in which records of one codec are copied between sites a round trip apart.
func Across(roundTrip time.Duration, codec string) Variant {
	return Variant(fmt.Sprintf("%dms-%s", roundTrip.Milliseconds(), codec))
}

// InPlaintext is the variant in which a superuser runs a load, without TLS or a login.
func InPlaintext(load Variant) Variant { return load + "-plain" }

// Encrypted is the variant in which a tenant runs it.
func Encrypted(load Variant) Variant { return load + "-tls" }

// ByClient is the variant in which the producer compresses.
func ByClient(codec string) Variant { return Variant("client-" + codec) }

// ByBroker is the variant in which the topic's compression.type makes the broker compress.
func ByBroker(codec string) Variant { return Variant("broker-" + codec) }
