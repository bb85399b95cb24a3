package bench

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"millrace/bench/load"
)

func progressLine(s load.Sample) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%5.1fs", s.End)
	writeActivity(&b, "acked", s.Produced)
	writeActivity(&b, "read", s.Consumed)
	writeActivity(&b, "read slowly", s.SlowConsumed)
	fmt.Fprintf(&b, "  driver %.2f cores", s.Cores)
	if s.Warmup {
		b.WriteString("  warm-up")
	}
	return b.String()
}

func writeActivity(w io.Writer, verb string, a load.Activity) {
	if a.Records > 0 {
		fmt.Fprintf(w, "  %s %9s", verb, humanize.Comma(a.Records))
	}
	if a.Max > 0 {
		fmt.Fprintf(w, " (p50 %s, p99 %s ms)", millis(a.P50), millis(a.P99))
	}
}

func millis(micros int64) string { return fmt.Sprintf("%.3f", float64(micros)/1000) }

func writeTable(out io.Writer, r *load.Result) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	writeSettings(w, &r.Config)
	flows := []struct {
		name, latency string
		*load.Flow
	}{
		{"produced", "acknowledgement", r.Produced},
		{"consumed", "end to end", r.Consumed},
		{"consumed slowly", "end to end, slow", r.SlowConsumed},
	}
	var latencies strings.Builder
	fmt.Fprintln(w, "\nTHROUGHPUT\tRECORDS/S\tMB/S\tSECONDS\tALL RECORDS")
	for _, f := range flows {
		if f.Flow != nil {
			fmt.Fprintf(w, "%s\t%s\t%.1f\t%.2f\t%s\n", f.name, humanize.Comma(int64(math.Round(f.RecordsPerSecond))),
				f.BytesPerSecond/1e6, f.Seconds, humanize.Comma(f.Records))
			writeLatency(&latencies, f.latency, f.Latency)
		}
	}
	writeLatency(&latencies, "of which send delay", r.SendDelay)
	if latencies.Len() > 0 {
		fmt.Fprint(w, "\nLATENCY (MS)\tP50\tP90\tP99\tP99.9\tP99.99\tMAX\n", latencies.String())
	}
	fmt.Fprintf(w, "\nDriver CPU: %.2f cores (%.1f s user, %.1f s system).\n%s\n", r.CPU.Cores(), r.CPU.User, r.CPU.System, verdict(r))
	return w.Flush()
}

func writeSettings(w io.Writer, c *load.Config) {
	fmt.Fprintf(w, "Topic %s: partitions %d, %d-byte %s records. Driver %s, consumers %d (%s).\n",
		c.Topic, c.Partitions, c.RecordSize, c.Payload, c.Driver, c.Consumers+c.SlowConsumers, c.Read)
	if c.Connections == 0 {
		return
	}
	rate := "as fast as the window allows"
	if c.Rate > 0 {
		rate = humanize.Comma(c.Rate) + " records/s"
	}
	fmt.Fprintf(w, "Offered %s: connections %d, in flight %d, batches of %s bytes, linger %v, acks %s, compression %s.\n",
		rate, c.Connections, c.InFlight, humanize.Comma(int64(c.BatchBytes)), c.Linger, c.Acks, c.Compression)
}

func writeLatency(w io.Writer, name string, l *load.Latency) {
	if l == nil {
		return
	}
	fmt.Fprint(w, name)
	for _, micros := range []int64{l.P50, l.P90, l.P99, l.P999, l.P9999, l.Max} {
		fmt.Fprint(w, "\t", millis(micros))
	}
	fmt.Fprintln(w)
}

func verdict(r *load.Result) string {
	switch {
	case r.Error != "":
		return "FAILED: these figures cover only the records that got through."
	case r.Consumed == nil && r.SlowConsumed == nil:
		return "Checked: the end offsets match what was written. Nothing was read."
	case r.Config.Check != load.CheckContent:
		return fmt.Sprintf("Checked: each consumer got every batch, in order, by its %s only.", r.Config.Check)
	}
	return fmt.Sprintf("Checked: each consumer read all %s records, in order and unchanged.", humanize.Comma(r.Dataset.Records()))
}
