package tally

import "time"

// A Latency is a histogram of durations, to the nearest microsecond and up to about a minute.
type Latency struct{ Micros Histogram }

// Observe counts d, or zero if it is negative.
func (l *Latency) Observe(d time.Duration) {
	l.Micros.Observe(int((d + time.Microsecond/2) / time.Microsecond))
}

// Add counts all that other has.
func (l *Latency) Add(other *Latency) { l.Micros.Add(&other.Micros) }

// Since returns what l has counted since it was equal to earlier.
func (l *Latency) Since(earlier *Latency) *Latency {
	return &Latency{*l.Micros.Since(&earlier.Micros)}
}

// Count is the number of durations.
func (l *Latency) Count() uint64 { return l.Micros.Count() }

// Sum is the total of the durations.
func (l *Latency) Sum() time.Duration { return time.Duration(l.Micros.Sum()) * time.Microsecond }

// Quantile is [Histogram.Quantile].
func (l *Latency) Quantile(q float64) time.Duration {
	return time.Duration(l.Micros.Quantile(q) * float64(time.Microsecond))
}
