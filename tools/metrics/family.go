package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"millrace/broker/stats"
	"millrace/coordinator/access"
	"millrace/netio/tally"
)

const prefix = "millrace_"

type kind string

const (
	counter   kind = "counter"
	gauge     kind = "gauge"
	histogram kind = "histogram"
)

// A family is one metric, and how to read its series from a scrape.
type family struct {
	kind       kind
	name, help string
	labels     []string
	read       func(*scrape, series)
}

// A series takes the values of one family.
type series struct {
	desc *prometheus.Desc
	kind kind
	out  chan<- prometheus.Metric
}

func (s series) put(value float64, labels ...string) {
	valueType := prometheus.GaugeValue
	if s.kind == counter {
		valueType = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(s.desc, valueType, value, labels...)
}

// putHistogram has a bucket for each power of two from least to most, divided by perUnit.
func (s series) putHistogram(h *tally.Histogram, least, most uint64, perUnit float64, labels ...string) {
	buckets := map[float64]uint64{}
	for bound, count := range h.Doublings() {
		if least <= bound && bound <= most {
			buckets[float64(bound)/perUnit] = count
		}
	}
	s.out <- prometheus.MustNewConstHistogram(s.desc, h.Count(), float64(h.Sum())/perUnit, buckets, labels...)
}

// putLatency has buckets from 32 µs to 34 s.
func (s series) putLatency(l *tally.Latency, labels ...string) {
	s.putHistogram(&l.Micros, 1<<5, 1<<25, 1e6, labels...)
}

type number interface {
	~int | ~int32 | ~int64 | ~uint64 | ~float64
}

// single is a family of one series.
func single[N number](k kind, name, help string, read func(*scrape) N) family {
	return family{k, name, help, nil, func(s *scrape, out series) { out.put(float64(read(s))) }}
}

func byDir[N number](k kind, name, help string, read func(*stats.Dir) N) family {
	return eachDir(k, name, help, func(d *stats.Dir, out series, path string) { out.put(float64(read(d)), path) })
}

func eachDir(k kind, name, help string, read func(d *stats.Dir, out series, path string)) family {
	return family{k, name, help, []string{"dir"}, func(s *scrape, out series) {
		for i := range s.Dirs {
			read(&s.Dirs[i], out, label(s.Dirs[i].Path))
		}
	}}
}

func eachLoop(k kind, name, help string, read func(*stats.Loop, series)) family {
	return family{k, name, help, []string{"loop"}, func(s *scrape, out series) {
		for i := range s.Loops {
			read(&s.Loops[i], out)
		}
	}}
}

func byQuota(name, help string, read func(stats.Throttling) float64) family {
	return family{counter, name, help, []string{"request"}, func(s *scrape, out series) {
		out.put(read(s.ThrottledProduces), "produce")
		out.put(read(s.ThrottledFetches), "fetch")
		out.put(read(s.ThrottledOthers), "other")
	}}
}

func byTopic(name, help string, read func(stats.Traffic) uint64) family {
	return family{counter, name, help, []string{"topic"}, func(s *scrape, out series) {
		for _, t := range s.topics.named {
			if s.sees(access.Topic(t.Name)) {
				out.put(float64(read(t.Traffic)), t.Name)
			}
		}
		if s.topics.other != (stats.Traffic{}) {
			out.put(float64(read(s.topics.other)), otherTopics)
		}
	}}
}

// ifLeading is a gauge that only the controller has.
func ifLeading[N number](name, help string, read func(*stats.Quorum) N) family {
	return family{gauge, name, help, nil, func(s *scrape, out series) {
		if s.Quorum.Voters > 0 {
			out.put(float64(read(&s.Quorum)))
		}
	}}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
