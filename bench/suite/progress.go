package suite

import (
	"fmt"
	"io"
	"strings"
	"time"

	"millrace/bench/results"
)

// headlines are the figures of a progress line, for samples that have them.
var headlines = []struct {
	metric results.Metric
	format string
	unit   float64
}{
	{results.RecordsPerSecond, "%.1fk records/s", 1e3},
	{results.CopiedPerSecond, "copied %.0fk records/s", 1e3},
	{results.CopiedPerCPUSecond, "%.0fk a CPU second", 1e3},
	{results.CopierCores, "copier %.2f cores", 1},
	{results.CountedPerSecond, "counted %.0fk records/s", 1e3},
	{results.CounterCPUPerRecord, "%.2f µs a record", 1},
	{results.CounterRSS, "%.0f MiB", 1 << 20},
	{results.CollectorCores, "collecting %.2f", 1},
	{results.RestoreSeconds, "restored in %.2f s", 1},
	{results.AckP50, "ack p50 %.2f ms", 1e3},
	{results.AckP99, "p99 %.2f ms", 1e3},
	{results.AloneAckP99, "alone %.2f ms", 1e3},
	{results.AckP99Ratio, "ratio %.2f", 1},
	{results.OnsetAckP99, "at the onset %.2f ms", 1e3},
	{results.FloodBytesPerSecond, "the flood wrote %.2f MB/s", 1e6},
	{results.FetchedBytesPerSecond, "read %.2f MB/s", 1e6},
	{results.CPUPerGigabyte, "%.2f CPU s/GB", 1},
	{results.ElectionSeconds, "elected in %.2f s", 1},
	{results.JavaGapSeconds, "gap %.2f s in Java", 1},
	{results.FranzGapSeconds, "%.2f s in franz-go", 1},
	{results.FewestInSync, "%.0f in sync", 1},
	{results.RecoverySeconds, "disturbed for %.0f s", 1},
	{results.CompactionSeconds, "compacted in %.1f s", 1},
	{results.SettleSeconds, "settled in %.2f s", 1},
	{results.JoinSeconds, "join %.2f s", 1},
	{results.LeaveSeconds, "leave %.2f s", 1},
	{results.CommitsPerSecond, "%.1fk commits/s", 1e3},
	{results.TransactionsPerSecond, "%.0f transactions/s", 1},
	{results.TransactionP50, "whole p50 %.2f ms", 1e3},
	{results.VisibleP50, "visible p50 %.2f ms", 1e3},
	{results.CommitP50, "commit p50 %.2f ms", 1e3},
	{results.CommitP99, "p99 %.2f ms", 1e3},
	{results.EndToEndP99, "end-to-end p99 %.2f ms", 1e3},
	{results.ReadBytesPerSecond, "read %.0f MB/s", 1e6},
	{results.BrokerCores, "broker %.2f cores", 1},
	{results.CompilerCores, "compiling %.2f", 1},
	{results.DriverCores, "driver %.2f", 1},
	{results.StartSeconds, "start %.3f s", 1},
	{results.DurableWriteP50, "durable write %.0f µs", 1},
	{results.DiskBytesPerSecond, "disk %.0f MB/s", 1e6},
	{results.RoundTripP50, "round trip %.0f µs", 1},
	{results.LoopbackBytesPerSecond, "loopback %.0f MB/s", 1e6},
}

// progress prints a line for each sample.
type progress struct {
	w           io.Writer
	began       time.Time
	done, total int
}

func newProgress(w io.Writer, sessions []session) *progress {
	p := &progress{w: w, began: time.Now()}
	for _, s := range sessions {
		p.total += len(s.turns)
	}
	return p
}

func (p *progress) report(t *trial) {
	p.done++
	who := string(t.Contender)
	if t.base {
		who += " (base)"
	}
	elapsed := int(time.Since(p.began).Seconds())
	fmt.Fprintf(p.w, "%2d:%02d %3d/%d  round %d  %-19s %-24s %s\n",
		elapsed/60, elapsed%60, p.done, p.total, t.Round, who, t.step.name(), headline(t.Sample))
}

func headline(s results.Sample) string {
	if s.Error != "" {
		return "FAILED: " + s.Error
	}
	var parts []string
	for _, h := range headlines {
		if value, ok := s.Metrics[h.metric]; ok {
			parts = append(parts, fmt.Sprintf(h.format, value/h.unit))
		}
	}
	return strings.Join(parts, ", ")
}
