package report

import "millrace/bench/results"

// A direction says which way a metric improves.
type direction int

const (
	neither direction = iota
	lower
	higher
)

func (d direction) judge(rose bool) string {
	switch {
	case d == neither && rose:
		return "higher"
	case d == neither:
		return "lower"
	case rose == (d == higher):
		return "better"
	}
	return "worse"
}

type metric struct {
	label string
	unit  unit
	want  direction
}

func (m metric) heading() string {
	if m.unit.name == "" {
		return m.label
	}
	return m.label + ", " + m.unit.name
}

var metrics = map[results.Metric]metric{
	results.Offered:                   {"Offered", recordRate, neither},
	results.RecordsPerSecond:          {"Acked", recordRate, higher},
	results.BytesPerSecond:            {"Acked", megabyteRate, higher},
	results.AckP50:                    {"Ack p50", millis, lower},
	results.AckP99:                    {"Ack p99", millis, lower},
	results.EndToEndP50:               {"End-to-end p50", millis, lower},
	results.EndToEndP99:               {"End-to-end p99", millis, lower},
	results.EndToEndP999:              {"End-to-end p99.9", millis, lower},
	results.BrokerCores:               {"Broker CPU", cores, lower},
	results.DriverCores:               {"Driver CPU", cores, neither},
	results.PeakRSS:                   {"Peak RSS", mebibytes, lower},
	results.WriteAmplification:        {"Written per byte", fraction, lower},
	results.ReadBytesPerSecond:        {"Read", megabyteRate, higher},
	results.DiskReadBytesPerSecond:    {"From disk", megabyteRate, neither},
	results.AloneAckP99:               {"Ack p99 alone", millis, lower},
	results.StoredBytes:               {"Held", gigabytes, neither},
	results.StoredRatio:               {"Stored per byte", fraction, lower},
	results.SeekP50:                   {"Seek p50", millis, lower},
	results.FirstStartSeconds:         {"First start", seconds, lower},
	results.StartSeconds:              {"Restart", seconds, lower},
	results.CrashStartSeconds:         {"Restart after a kill", seconds, lower},
	results.Lost:                      {"Records lost", count, lower},
	results.RecoverySeconds:           {"Recovery", wholeSeconds, lower},
	results.Recovered:                 {"Recovered (1 is yes)", count, higher},
	results.IdleCores:                 {"Idle CPU", cores, lower},
	results.IdleRSS:                   {"Idle RSS", mebibytes, lower},
	results.SettleSeconds:             {"Settled", seconds, lower},
	results.JoinSeconds:               {"After a join", seconds, lower},
	results.LeaveSeconds:              {"After a leave", seconds, lower},
	results.RebalanceCPU:              {"Broker CPU for all three", seconds, lower},
	results.CommitsPerSecond:          {"Rate", commitRate, higher},
	results.CommitP50:                 {"Commit p50", millis, lower},
	results.CommitP99:                 {"Commit p99", millis, lower},
	results.CompactedInWindow:         {"Compacted meanwhile", percent, higher},
	results.CompactionSeconds:         {"All compacted", seconds, lower},
	results.CPUPerRecord:              {"Broker CPU a record", micros, lower},
	results.CompilerCores:             {"Of it compiling", cores, neither},
	results.FewestInSync:              {"Fewest in sync", count, neither},
	results.WorstSecondP50:            {"Worst second's ack p50", millis, lower},
	results.ElectionSeconds:           {"New leader named", seconds, lower},
	results.JavaGapSeconds:            {"Longest gap, Java", seconds, lower},
	results.FranzGapSeconds:           {"Longest gap, franz-go", seconds, lower},
	results.TransactionsPerSecond:     {"Rate", commitRate, higher},
	results.TransactionP50:            {"Whole p50", millis, lower},
	results.TransactionP99:            {"Whole p99", millis, lower},
	results.VisibleP50:                {"Visible p50", millis, lower},
	results.VisibleP99:                {"Visible p99", millis, lower},
	results.FloodBytesPerSecond:       {"The flood wrote", megabyteRate, neither},
	results.LateBytesPerSecond:        {"In the second half", megabyteRate, neither},
	results.FetchedBytesPerSecond:     {"It read", megabyteRate, neither},
	results.LateFetchedBytesPerSecond: {"In the second half", megabyteRate, neither},
	results.WindowSeconds:             {"Window", seconds, neither},
	results.AloneAckP50:               {"Ack p50 alone", millis, lower},
	results.AckP99Ratio:               {"p99 over p99 alone", fraction, lower},
	results.TypicalAckP99Ratio:        {"The same in the median second", fraction, lower},
	results.OnsetAckP99:               {"p99 at the onset", millis, lower},
	results.WorstAckP99:               {"Worst second's p99", millis, lower},
	results.WorstAloneAckP99:          {"The same alone", millis, lower},
	results.MovedBytesPerSecond:       {"Throughput", megabyteRate, higher},
	results.CPUPerGigabyte:            {"Broker CPU a GB", seconds, lower},
	results.CopiedPerSecond:           {"Copied", recordRate, higher},
	results.CopiedBytesPerSecond:      {"Copied", megabyteRate, higher},
	results.CopiedPerCPUSecond:        {"For a CPU second", recordYield, higher},
	results.CopiedPerAllCPU:           {"With the brokers' CPU", recordYield, higher},
	results.CopierCores:               {"Copier CPU", cores, neither},
	results.CopierRSS:                 {"Copier's peak RSS", mebibytes, lower},
	results.CountedPerSecond:          {"Counted", recordRate, higher},
	results.CounterCPUPerRecord:       {"CPU a record", micros, lower},
	results.CounterCores:              {"Processor CPU", cores, neither},
	results.CounterRSS:                {"Peak RSS", mebibytes, lower},
	results.CollectorCores:            {"Of it collecting", cores, neither},
	results.HeapBytes:                 {"JVM heap", mebibytes, neither},
	results.RestoreSeconds:            {"Restored and counting", seconds, lower},
	results.DurableWriteP50:           {"Durable 4 KiB write p50", millis, neither},
	results.DurableWriteP99:           {"Durable 4 KiB write p99", millis, neither},
	results.DiskBytesPerSecond:        {"Sequential durable writes", megabyteRate, neither},
	results.RoundTripP50:              {"Loopback round trip p50", millis, neither},
	results.LoopbackBytesPerSecond:    {"Loopback", megabyteRate, neither},
}

// brokers are the contenders that stand side by side, in the order shown.
var brokers = []results.Contender{results.Millrace, results.KafkaDefault, results.KafkaFsync}

var contenderNames = map[results.Contender]string{
	results.Millrace:              "Millrace",
	results.KafkaDefault:          "Kafka default",
	results.KafkaFsync:            "Kafka fsync",
	results.KafkaEager:            "Kafka, 1 ms back-off",
	results.MillraceMirror:        "Millrace mirror",
	results.MirrorMaker:           "MirrorMaker 2",
	results.MillraceStreams:       "Millrace streams",
	results.KafkaStreams:          "Kafka Streams",
	results.Host:                  "The machine",
	results.MillracePortable:      "Millrace, portable",
	results.MillraceTwoShards:     "Millrace, two shards",
	results.MillraceNoJournal:     "Millrace, no journal",
	results.MillraceExt4:          "Millrace, ext4",
	results.MillraceXFS:           "Millrace, XFS",
	results.MillraceOneLargeFetch: "Millrace, one fetch of 1 MiB",
	results.MillraceOneFetch:      "Millrace, one fetch",
	results.MillraceSpaced:        "Millrace, commits 2 ms apart",
	results.MillracePatient:       "Millrace, never evicting",
}

func contenderName(c results.Contender) string {
	if name, ok := contenderNames[c]; ok {
		return name
	}
	return string(c)
}
