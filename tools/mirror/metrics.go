package mirror

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// maxTopicSeries bounds the topics that have series of their own. The rest share those of "(other)", as on a node.
const maxTopicSeries = 1000

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("millrace_mirror_"+name, help, labels, nil)
}

var (
	lagRecords = describe("lag_records", "Offsets that the source has committed and the copy lacks.", "topic")
	lagSeconds = describe("lag_seconds", "How far the copy's slowest partition is behind; 0 when it lacks nothing.", "topic")
	bytesTotal = describe("bytes_total", "Bytes of batches that this process has copied.", "topic")
	copied     = describe("records_total", "Records that this process has copied, with transaction markers.", "topic")
	faults     = describe("faults", "Topics that are stopped or flagged.", "topic", "cause")
	following  = describe("topics", "Topics that are being copied.")
	sideUp     = describe("up", "Whether a side answered the last time it was asked.", "side")
	commits    = describe("group_commits_total", "Commits of groups' offsets at the target.")
)

type collector struct{ *mirror }

type figures struct {
	lag, bytes, records int64
	age                 time.Duration
	faults              map[Cause]int
}

func (f *figures) add(t *topic, now time.Time) {
	f.bytes, f.records = f.bytes+t.bytes.Load(), f.records+t.records.Load()
	if fault := t.fault.Load(); fault != nil {
		f.faults[fault.Cause]++
	}
	for _, p := range t.run.Load().all() {
		state := p.snapshot()
		records, age := state.lag(now)
		f.lag, f.age = f.lag+records, max(f.age, age)
	}
}

// Describe implements prometheus.Collector.
func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{lagRecords, lagSeconds, bytesTotal, copied, faults, following, sideUp, commits} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	emit := func(d *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(d, kind, value, labels...); err == nil { // Unless a name is not UTF-8.
			out <- metric
		}
	}
	for name, f := range c.figures() {
		emit(lagRecords, prometheus.GaugeValue, float64(f.lag), name)
		emit(lagSeconds, prometheus.GaugeValue, f.age.Seconds(), name)
		emit(bytesTotal, prometheus.CounterValue, float64(f.bytes), name)
		emit(copied, prometheus.CounterValue, float64(f.records), name)
		for cause, n := range f.faults {
			emit(faults, prometheus.GaugeValue, float64(n), name, string(cause))
		}
	}
	runs, _, _ := c.copying()
	emit(following, prometheus.GaugeValue, float64(len(runs)))
	emit(commits, prometheus.CounterValue, float64(c.commits.Load()))
	truth := map[bool]float64{true: 1}
	emit(sideUp, prometheus.GaugeValue, truth[c.sourceUp.Load()], "source")
	emit(sideUp, prometheus.GaugeValue, truth[c.targetUp.Load()], "target")
}

func (c collector) figures() map[string]*figures {
	all, now := map[string]*figures{}, time.Now()
	for i, t := range *c.topics.Load() {
		name := t.Target
		if i >= maxTopicSeries {
			name = "(other)"
		}
		if all[name] == nil {
			all[name] = &figures{faults: map[Cause]int{}}
		}
		all[name].add(t, now)
	}
	return all
}
