package suite

import (
	"math"
	"slices"
	"strconv"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

func noteLoad(m results.Metrics, r *load.Result) {
	if r.Config.Rate > 0 {
		m[results.Offered] = float64(r.Config.Rate)
	}
	m[results.RecordsPerSecond], m[results.BytesPerSecond] = r.Produced.RecordsPerSecond, r.Produced.BytesPerSecond
	noteLatency(m, r.Produced, results.AckP50, results.AckP99, results.AckP999, results.AckMax)
	noteLatency(m, r.Consumed, results.EndToEndP50, results.EndToEndP99, results.EndToEndP999, results.EndToEndMax)
}

func noteLatency(m results.Metrics, f *load.Flow, p50, p99, p999, worst results.Metric) {
	if f != nil && f.Latency != nil {
		l := f.Latency
		m[p50], m[p99], m[p999], m[worst] = float64(l.P50), float64(l.P99), float64(l.P999), float64(l.Max)
	}
}

// curve keeps a latency curve up to five nines.
func curve(l *load.Latency) []results.Point {
	var points []results.Point
	for _, p := range l.Curve {
		if percentile := math.Round(p.Percentile*1e5) / 1e5; percentile <= 99.999 {
			points = append(points, results.Point{Percentile: percentile, Micros: p.Micros})
		}
	}
	return points
}

// percentile is the least of times that p percent do not exceed, in microseconds.
func percentile(times []time.Duration, p float64) float64 {
	rank := int(math.Ceil(p * float64(len(times)) / 100))
	return float64(slices.Sorted(slices.Values(times))[max(rank, 1)-1]) / float64(time.Microsecond)
}

// median sorts values, which must not be empty.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// rounded keeps seven digits of each figure, and drops any that is not a number.
func rounded(m results.Metrics) results.Metrics {
	kept := results.Metrics{}
	for name, value := range m {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			kept[name], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 7, 64), 64)
		}
	}
	return kept
}
