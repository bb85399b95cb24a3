package report

import (
	"slices"

	"millrace/bench/results"
)

// heldShare is how much of the offered rate must be acknowledged for it to count as
// held. The rest allows for the records in flight when the window closes.
const heldShare = 0.98

// A key names one case: the samples that differ only in their round.
type key struct {
	scenario  results.Scenario
	variant   results.Variant
	contender results.Contender
}

func keyOf(s results.Sample) key { return key{s.Scenario, s.Variant, s.Contender} }

func (k key) by(c results.Contender) key { return key{k.scenario, k.variant, c} }

func (k key) String() string {
	name := string(k.scenario)
	if k.variant != results.Only {
		name += " " + string(k.variant)
	}
	return name + ", " + contenderName(k.contender)
}

// samples returns the case's rounds, with those that failed.
func (k key) samples(run *results.Run) []results.Sample {
	return slices.DeleteFunc(slices.Clone(run.Samples), func(s results.Sample) bool { return keyOf(s) != k })
}

func (k key) failures(run *results.Run) int {
	return len(k.samples(run)) - len(run.Select(k.scenario, k.variant, k.contender))
}

func (k key) figure(run *results.Run, m results.Metric) figure {
	f := summarize(run.Values(k.scenario, k.variant, k.contender, m))
	f.unit, f.failed = metrics[m].unit, k.failures(run) > 0
	return f
}

// causedCores is all the machine's CPU but the driver's. Unlike the broker's own, it counts
// the kernel threads and the interrupts that its IO keeps busy.
func (k key) causedCores(run *results.Run) figure {
	var values []float64
	for _, s := range run.Select(k.scenario, k.variant, k.contender) {
		if all, ok := s.Metrics[results.MachineCores]; ok {
			values = append(values, all-s.Metrics[results.DriverCores])
		}
	}
	f := summarize(values)
	f.unit, f.failed = cores, k.failures(run) > 0
	return f
}

// fellBehind reports whether the case had a schedule and did not keep to it.
func (k key) fellBehind(run *results.Run) bool {
	offered, acked := k.figure(run, results.Offered), k.figure(run, results.RecordsPerSecond)
	return offered.rounds > 0 && acked.median < heldShare*offered.median
}

// A figure is one metric over the rounds of a case that did not fail.
type figure struct {
	median, low, high float64
	rounds            int
	failed            bool // Some other round did.
	unit              unit
}

func summarize(values []float64) figure {
	n := len(values)
	if n == 0 {
		return figure{}
	}
	v := slices.Sorted(slices.Values(values))
	return figure{median: (v[(n-1)/2] + v[n/2]) / 2, low: v[0], high: v[n-1], rounds: n}
}

func (f figure) usable() bool { return f.rounds > 0 && !f.failed }

func (f figure) hasSpread() bool { return f.rounds > 1 }

func (f figure) overlaps(g figure) bool { return f.low <= g.high && g.low <= f.high }

// apart reports whether both spreads are known, and have nothing in common.
func (f figure) apart(g figure) bool { return f.hasSpread() && g.hasSpread() && !f.overlaps(g) }

// cell is the median and the spread, without the unit.
func (f figure) cell() string {
	if f.rounds == 0 {
		return "-"
	}
	median, low, high := f.unit.compact(f.median), f.unit.compact(f.low), f.unit.compact(f.high)
	if low == high {
		return median
	}
	return median + " (" + low + "–" + high + ")"
}

// change says how next differs from base: the ratio of their medians, and in words.
func change(base, next figure, want direction) (ratio, words string) {
	switch {
	case base.failed || next.failed:
		return "-", "failed"
	case !base.usable() || !next.usable():
		return "-", string(notMeasured)
	}
	ratio = "-"
	if base.median != 0 {
		ratio = times.format(next.median / base.median)
	}
	if next.median == base.median {
		return ratio, "same"
	}
	words = want.judge(next.median > base.median)
	switch {
	case !base.hasSpread() || !next.hasSpread():
		return ratio, words + ", spread unknown"
	case base.overlaps(next):
		return ratio, words + ", within the spread"
	}
	return ratio, words + ", beyond the spread"
}
