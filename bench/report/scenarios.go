package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"millrace/bench/results"
)

// A layout is the table of one scenario.
type layout struct {
	scenario results.Scenario
	title    string
	variants string // The heading of the variants' column, if it has any.
	columns  []results.Metric
}

func withCPU(m ...results.Metric) []results.Metric {
	return append(m, results.BrokerCores, results.DriverCores)
}

func withClusterCPU(m ...results.Metric) []results.Metric {
	return append(m, results.FewestInSync, results.CPUPerRecord, results.BrokerCores, results.CompilerCores, results.DriverCores)
}

var layouts = []layout{
	{results.Million, "A million records a second", "Driver", withCPU(
		results.RecordsPerSecond, results.EndToEndP50, results.EndToEndP99, results.EndToEndP999, results.PeakRSS)},
	{results.Load, "Latency against load", "Offered, records/s", withCPU(
		results.RecordsPerSecond, results.EndToEndP50, results.EndToEndP99)},
	{results.SmallBatches, "Small batches", "Partitions", withCPU(
		results.RecordsPerSecond, results.AckP50, results.AckP99)},
	{results.Bulk, "Bulk writes", "", withCPU(
		results.BytesPerSecond, results.WriteAmplification, results.AckP99)},
	{results.Single, "One record at a time", "", withCPU(
		results.AckP50, results.AckP99)},
	{results.FanOut, "Fan-out", "", withCPU(
		results.ReadBytesPerSecond, results.DiskReadBytesPerSecond)},
	{results.ColdReader, "A reader on a cold backlog", "", withCPU(
		results.AloneAckP99, results.AckP99, results.ReadBytesPerSecond, results.DiskReadBytesPerSecond)},
	{results.Stored, "1 GB against 30 GB stored", "Stored", withCPU(
		results.StoredBytes, results.BytesPerSecond, results.SeekP50, results.StartSeconds, results.CrashStartSeconds)},
	{results.Burst, "A burst", "", withCPU(
		results.Lost, results.Recovered, results.RecoverySeconds, results.EndToEndP99, results.PeakRSS)},
	{results.Start, "Start time", "", []results.Metric{
		results.FirstStartSeconds, results.StartSeconds}},
	{results.Wide, "10,000 partitions, 5,000 connections", "", withCPU(
		results.RecordsPerSecond, results.EndToEndP99, results.PeakRSS, results.IdleRSS, results.IdleCores)},
	{results.Codecs, "Compression", "Codec", withCPU(
		results.BytesPerSecond, results.StoredRatio, results.EndToEndP99)},
	{results.Groups, "A group of 500 members", "Protocol", withCPU(
		results.SettleSeconds, results.JoinSeconds, results.LeaveSeconds, results.RebalanceCPU,
		results.CommitsPerSecond, results.CommitP50, results.CommitP99)},
	{results.Compaction, "Compacting 10 million keys", "", withCPU(
		results.AloneAckP99, results.AckP99, results.CompactedInWindow, results.CompactionSeconds, results.PeakRSS)},
	{results.ClusterSmallBatches, "Small batches on three nodes", "", withClusterCPU(
		results.RecordsPerSecond, results.AckP50, results.AckP99)},
	{results.ClusterLatency, "Latency on three nodes", "", withClusterCPU(
		results.AckP50, results.AckP99, results.EndToEndP50, results.EndToEndP99)},
	{results.ClusterBulk, "Bulk writes on three nodes", "", withClusterCPU(
		results.BytesPerSecond, results.AckP99)},
	{results.Failover, "Failover", "Fault", []results.Metric{
		results.ElectionSeconds, results.JavaGapSeconds, results.FranzGapSeconds}},
	{results.Distance, "10 ms between nodes", "", withClusterCPU(
		results.BytesPerSecond, results.AckP50)},
	{results.SlowDisk, "A follower with a slow disk", "", []results.Metric{
		results.WorstSecondP50, results.Recovered, results.RecoverySeconds, results.FewestInSync}},
	{results.Transactions, "Transactions on three nodes", "Producers", []results.Metric{
		results.TransactionsPerSecond, results.TransactionP50, results.TransactionP99, results.CommitP50, results.CommitP99,
		results.VisibleP50, results.VisibleP99, results.FewestInSync, results.BrokerCores, results.CompilerCores, results.DriverCores}},
	{results.Quota, "A quota", "Client", withCPU(
		results.WindowSeconds, results.FloodBytesPerSecond, results.LateBytesPerSecond, results.FetchedBytesPerSecond, results.LateFetchedBytesPerSecond)},
	{results.Neighbour, "Beside a flood", "Flooding client", []results.Metric{
		results.AckP99Ratio, results.TypicalAckP99Ratio, results.AloneAckP99, results.AckP99, results.OnsetAckP99, results.WorstAckP99, results.WorstAloneAckP99,
		results.AloneAckP50, results.AckP50, results.FloodBytesPerSecond, results.BrokerCores, results.CompilerCores, results.DriverCores}},
	{results.TLS, "Throughput with TLS", "Load", []results.Metric{
		results.MovedBytesPerSecond, results.CPUPerRecord, results.CPUPerGigabyte, results.BrokerCores, results.CompilerCores, results.DriverCores}},
	{results.MirrorDrain, "Copying a backlog", "Round trip, codec", withCPU(
		results.CopiedPerSecond, results.CopiedBytesPerSecond, results.CopiedPerCPUSecond, results.CopiedPerAllCPU,
		results.CopierRSS, results.CopierCores, results.CompilerCores)},
	{results.MirrorLag, "The lag of a copy", "Round trip, codec", withCPU(
		results.EndToEndP50, results.EndToEndP99, results.CopierRSS, results.CopierCores, results.CompilerCores)},
	{results.StreamsCount, "A windowed count", "State", withCPU(
		results.CountedPerSecond, results.CounterCPUPerRecord, results.CounterRSS, results.HeapBytes,
		results.CounterCores, results.CompilerCores, results.CollectorCores)},
	{results.StreamsRestore, "Restoring a million keys", "State", []results.Metric{results.RestoreSeconds}},
	{results.Limits, "The machine's limits", "", []results.Metric{
		results.DurableWriteP50, results.DurableWriteP99, results.DiskBytesPerSecond,
		results.RoundTripP50, results.LoopbackBytesPerSecond}},
}

// cases returns the scenario's cases in any of the runs. Variants are in numeric order,
// or else in the order taken.
func (l layout) cases(runs ...*results.Run) []key {
	var keys []key
	var variants []results.Variant
	for _, run := range runs {
		for _, s := range run.Samples {
			if k := keyOf(s); s.Scenario == l.scenario && !slices.Contains(keys, k) {
				keys, variants = append(keys, k), append(variants, k.variant)
			}
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(
			cmp.Compare(variantCount(a.variant), variantCount(b.variant)),
			cmp.Compare(slices.Index(variants, a.variant), slices.Index(variants, b.variant)),
			cmp.Compare(rank(a.contender), rank(b.contender)),
			cmp.Compare(a.contender, b.contender))
	})
	return keys
}

// variantCount is the number that a variant stands for, or else 0.
func variantCount(v results.Variant) int64 {
	n, _ := strconv.ParseInt(string(v), 10, 64)
	return n
}

func rank(c results.Contender) int {
	if i := slices.Index(brokers, c); i >= 0 {
		return i
	}
	return len(brokers)
}

func (l layout) table(run *results.Run, keys []key, clean func(string) string) *table {
	t := &table{}
	if l.variants != "" {
		t.head = append(t.head, l.variants)
	}
	t.head = append(t.head, "Contender")
	for _, m := range l.columns {
		t.head = append(t.head, metrics[m].heading())
	}
	for _, k := range keys {
		var row []string
		if l.variants != "" {
			row = append(row, clean(variantName(k.variant)))
		}
		row = append(row, clean(contenderName(k.contender))+caveat(run, k))
		for _, m := range l.columns {
			row = append(row, k.figure(run, m).cell())
		}
		t.add(row...)
	}
	return t
}

func variantName(v results.Variant) string {
	if n := variantCount(v); n > 0 {
		return humanize.Comma(n)
	}
	if v == results.Franz {
		return "franz-go"
	}
	return string(v)
}

// caveat is what a reader must know before trusting a case's row.
func caveat(run *results.Run, k key) string {
	taken, failed := len(k.samples(run)), k.failures(run)
	switch {
	case failed > 0:
		return fmt.Sprintf(" (FAILED %d of %d rounds)", failed, taken)
	case k.fellBehind(run):
		return " (fell behind)"
	case taken < run.Rounds:
		return fmt.Sprintf(" (%d of %d rounds)", taken, run.Rounds)
	}
	return ""
}

// markdown leaves a lone Millrace's altered forms to the table of choices.
func (l layout) markdown(run *results.Run) string {
	keys := slices.DeleteFunc(l.cases(run), func(k key) bool {
		return !run.Part.Clustered() && run.Part != results.MirrorPart && run.Part != results.StreamsPart &&
			k.contender != results.Host && !slices.Contains(brokers, k.contender)
	})
	return l.table(run, keys, escape).markdown()
}
