package report

import (
	"fmt"

	"millrace/bench/results"
)

type verdict string

const (
	met         verdict = "met"
	metInNoise  verdict = "met, within the measured noise"
	missed      verdict = "missed"
	notMeasured verdict = "not measured"
)

func verdictOf(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// An outcome is a target's verdict, and the figures that it rests on.
type outcome struct {
	measured string
	verdict  verdict
}

// A bound is the threshold of a target.
type bound struct {
	limit float64
	holds func(v float64) bool
}

func under(x float64) bound   { return bound{x, func(v float64) bool { return v < x }} }
func atMost(x float64) bound  { return bound{x, func(v float64) bool { return v <= x }} }
func atLeast(x float64) bound { return bound{x, func(v float64) bool { return v >= x }} }
func over(x float64) bound    { return bound{x, func(v float64) bool { return v > x }} }

// A judge gives verdicts on one run.
type judge struct{ run *results.Run }

// decide returns o only if every figure that it rests on is usable.
func (j judge) decide(o outcome, figures ...figure) outcome {
	rounds := j.run.Rounds
	for _, f := range figures {
		switch {
		case f.failed:
			return outcome{"a round failed", notMeasured}
		case f.rounds == 0:
			return outcome{"no sample", notMeasured}
		}
		rounds = min(rounds, f.rounds)
	}
	if rounds < j.run.Rounds {
		o.measured += fmt.Sprintf("; only %d of %d rounds", rounds, j.run.Rounds)
	}
	return o
}

func (j judge) median(f figure, b bound) outcome {
	return j.decide(outcome{f.unit.formatNear(f.median, b.limit), verdictOf(b.holds(f.median))}, f)
}

// worst judges a promise that every round must keep.
func (j judge) worst(f figure, b bound) outcome {
	return j.decide(outcome{f.unit.formatNear(f.high, b.limit) + " in the worst round", verdictOf(b.holds(f.high))}, f)
}

// ratio judges f over g, and shows it in u.
func (j judge) ratio(f, g figure, b bound, u unit) outcome {
	if g.usable() && g.median <= 0 {
		return outcome{"the figure to compare with is zero", notMeasured}
	}
	if !f.usable() || !g.usable() {
		return j.decide(outcome{}, f, g)
	}
	r := f.median / g.median
	text := fmt.Sprintf("%s (%s against %s)", u.formatNear(r, b.limit), f.unit.compact(f.median), g.unit.suffix(g.unit.compact(g.median)))
	return j.decide(outcome{text, verdictOf(b.holds(r))}, f, g)
}

// versus judges a case of Millrace's over the same case of a rival's.
func (j judge) versus(k key, rival results.Contender, m results.Metric, b bound) outcome {
	return j.ratio(k.figure(j.run, m), k.by(rival).figure(j.run, m), b, times)
}

// steady judges whether f is within 10% of g either way, or their spreads overlap.
func (j judge) steady(f, g figure) outcome {
	b := atMost(1.1)
	if f.median < g.median {
		b = atLeast(0.9)
	}
	o := j.ratio(f, g, b, times)
	if o.verdict == missed && f.hasSpread() && g.hasSpread() && f.overlaps(g) {
		o.verdict = metInNoise
	}
	return o
}

// onSchedule makes a miss of an outcome that was had at less than the offered rate.
func (j judge) onSchedule(k key, o outcome) outcome {
	if o.verdict == notMeasured || !k.fellBehind(j.run) {
		return o
	}
	return outcome{o.measured + ", at only " + recordRate.format(k.figure(j.run, results.RecordsPerSecond).median), missed}
}
