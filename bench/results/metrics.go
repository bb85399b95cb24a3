package results

// A Metric is one figure of a sample. Latencies are in microseconds, and count from
// a record's intended send time. Bytes of records are those of their values.
type Metric string

// The load metrics, over the measured window.
const (
	Offered          Metric = "offered_records_per_second" // the schedule's rate; absent without one
	RecordsPerSecond Metric = "records_per_second"         // acknowledged
	BytesPerSecond   Metric = "bytes_per_second"           // acknowledged
	AckP50           Metric = "ack_p50_us"                 // until the broker's answer
	AckP99           Metric = "ack_p99_us"
	AckP999          Metric = "ack_p999_us"
	AckMax           Metric = "ack_max_us"
	BrokerCores      Metric = "broker_cores"   // CPU seconds a second: every thread, with io_uring's workers
	CompilerCores    Metric = "compiler_cores" // the part of that in the JVM's compiler, if any: it shows a cold Kafka
	DriverCores      Metric = "driver_cores"   // the same for the load generator
	MachineCores     Metric = "machine_cores"  // the same for the machine, with the kernel's own threads
	PeakRSS          Metric = "peak_rss_bytes" // the most that the broker had resident
)

// The end-to-end metrics: until a live consumer at full speed has the record.
const (
	EndToEndP50  Metric = "end_to_end_p50_us"
	EndToEndP99  Metric = "end_to_end_p99_us"
	EndToEndP999 Metric = "end_to_end_p999_us"
	EndToEndMax  Metric = "end_to_end_max_us"
)

// The metrics that single scenarios add.
const (
	// WriteAmplification is the bytes written to the device, up to a final sync, for
	// each byte of values.
	WriteAmplification Metric = "device_bytes_per_byte"
	// ReadBytesPerSecond is what FanOut's readers, or ColdReader's one, received in all.
	ReadBytesPerSecond Metric = "read_bytes_per_second"
	// DiskReadBytesPerSecond is what the device read meanwhile. It shows whether the
	// data was cached.
	DiskReadBytesPerSecond Metric = "disk_read_bytes_per_second"

	AloneAckP50 Metric = "alone_ack_p50_us" // AckP50 without the cold reader or the cleaner
	AloneAckP99 Metric = "alone_ack_p99_us" // the same for AckP99

	// CompactionSeconds runs from turning compaction on until the last superseded record is gone.
	CompactionSeconds Metric = "compaction_seconds"
	// CompactedInWindow is the share of the partitions that were done when the load ended.
	CompactedInWindow Metric = "compacted_in_window"

	StoredBytes Metric = "stored_bytes"          // the values that the topic holds before the window
	StoredRatio Metric = "stored_bytes_per_byte" // the size of a stored batch for each byte of its values
	SeekP50     Metric = "seek_p50_us"           // a Fetch of one batch at a random offset, uncached
	SeekP99     Metric = "seek_p99_us"

	// FirstStartSeconds runs from an empty directory, with formatting it, until the
	// broker answers a Metadata request.
	FirstStartSeconds Metric = "first_start_seconds"
	// StartSeconds runs from starting the process, after a clean stop, until it lists the
	// end offsets of an existing topic.
	StartSeconds Metric = "start_seconds"
	// CrashStartSeconds is StartSeconds after a SIGKILL that followed the writes.
	CrashStartSeconds Metric = "crash_start_seconds"

	// Lost is the acknowledged records that a consumer did not get. More than none also
	// fails the sample.
	Lost Metric = "lost_records"
	// RecoverySeconds is the whole seconds from the burst's end to the start of the first
	// second whose end-to-end p99 is within twice the worst before the burst. If there was
	// none, Recovered is 0 and this is how long the run went on after the burst.
	RecoverySeconds Metric = "recovery_seconds"
	Recovered       Metric = "recovered" // 1 or 0

	IdleCores Metric = "idle_cores"     // BrokerCores with every connection open and silent
	IdleRSS   Metric = "idle_rss_bytes" // resident at the end of that time
)

// The group metrics. A group has settled when every partition has one owner, the shares
// are even, and all members are in one generation or epoch.
const (
	SettleSeconds    Metric = "settle_seconds"        // from the first join, when all join at once
	JoinSeconds      Metric = "join_seconds"          // to settle again after one more joins
	LeaveSeconds     Metric = "leave_seconds"         // and after it leaves
	RebalanceCPU     Metric = "rebalance_cpu_seconds" // the broker's, over those three
	CommitsPerSecond Metric = "commits_per_second"    // requests, each for a member's four partitions
	CommitP50        Metric = "commit_p50_us"         // from sending one to its answer
	CommitP99        Metric = "commit_p99_us"
)

// The cluster metrics. SlowDisk also has RecoverySeconds, from the throttle's start to the
// end of the last second that was not normal, and Recovered, which is 0 if that ended the run.
const (
	CPUPerRecord Metric = "cpu_us_per_record" // BrokerCores over RecordsPerSecond
	FewestInSync Metric = "fewest_in_sync"    // the smallest ISR that any partition was seen with under the load
	// Retakes counts the windows that were dropped because the machine gave memory back in them.
	Retakes        Metric = "retakes"
	WorstSecondP50 Metric = "worst_second_p50_us" // the highest AckP50 of one second

	// ElectionSeconds runs from the signal until a surviving node names another leader
	// for each of the node's partitions, and has it in no ISR.
	ElectionSeconds Metric = "election_seconds"
	JavaGapSeconds  Metric = "java_gap_seconds"  // the longest between two acknowledgements of a partition, for Kafka's Java producer
	FranzGapSeconds Metric = "franz_gap_seconds" // the same for franz-go
)

// The transaction metrics.
const (
	TransactionsPerSecond Metric = "transactions_per_second" // committed
	TransactionP50        Metric = "transaction_p50_us"      // from its beginning to the commit's answer
	TransactionP99        Metric = "transaction_p99_us"
	VisibleP50            Metric = "visible_p50_us" // from asking for the commit until a read_committed consumer has every record
	VisibleP99            Metric = "visible_p99_us"
)

// The tenant metrics.
const (
	FloodBytesPerSecond       Metric = "flood_bytes_per_second"   // the values that a tenant who takes all it can has stored
	LateBytesPerSecond        Metric = "late_bytes_per_second"    // the same, in the window's second half
	FetchedBytesPerSecond     Metric = "fetched_bytes_per_second" // what it has fetched, with the framing
	LateFetchedBytesPerSecond Metric = "late_fetched_bytes_per_second"
	WindowSeconds             Metric = "window_seconds"
	AckP99Ratio               Metric = "ack_p99_ratio"         // AckP99 over AloneAckP99, of one sample
	TypicalAckP99Ratio        Metric = "typical_ack_p99_ratio" // the same of the median seconds, which no single pause decides
	OnsetAckP99               Metric = "onset_ack_p99_us"      // AckP99 in the second in which a flood connects and spends its first burst
	WorstAckP99               Metric = "worst_ack_p99_us"      // of the seconds beside a flood
	WorstAloneAckP99          Metric = "worst_alone_ack_p99_us"
	MovedBytesPerSecond       Metric = "moved_bytes_per_second" // BytesPerSecond or ReadBytesPerSecond, whichever the load has
	CPUPerGigabyte            Metric = "cpu_seconds_per_gb"     // BrokerCores over that
)

// The mirror metrics.
const (
	CopiedPerSecond      Metric = "copied_records_per_second"
	CopiedBytesPerSecond Metric = "copied_bytes_per_second"       // of values, before compression
	CopiedPerCPUSecond   Metric = "copied_records_per_cpu_second" // of the copying process, without a JVM's compiler
	CopiedPerAllCPU      Metric = "copied_records_per_cpu_second_with_brokers"
	CopierCores          Metric = "copier_cores"
	CopierRSS            Metric = "copier_peak_rss_bytes"
)

// The streams metrics.
const (
	CountedPerSecond    Metric = "counted_records_per_second" // committed
	CounterCPUPerRecord Metric = "counter_cpu_us_per_record"  // of the counting process, without a JVM's compiler
	CounterCores        Metric = "counter_cores"
	CounterRSS          Metric = "counter_peak_rss_bytes" // from the job's beginning
	CollectorCores      Metric = "collector_cores"        // the part of CounterCores in a JVM's garbage collector
	HeapBytes           Metric = "heap_bytes"             // a JVM's
	// RestoreSeconds runs from beginning a job without local state until it has committed a result in every partition.
	RestoreSeconds Metric = "restore_seconds"
)

// The machine metrics.
const (
	DurableWriteP50        Metric = "durable_write_p50_us" // overwriting 4 KiB with O_DIRECT and O_DSYNC
	DurableWriteP99        Metric = "durable_write_p99_us"
	DiskBytesPerSecond     Metric = "disk_bytes_per_second"     // sequential direct writes to a new file, with the final sync
	RoundTripP50           Metric = "round_trip_p50_us"         // 100 bytes each way over loopback TCP
	LoopbackBytesPerSecond Metric = "loopback_bytes_per_second" // plain writes and reads on 8 connections, in all
)
