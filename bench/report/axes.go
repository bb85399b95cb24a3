package report

import (
	"math"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
)

func countTicks(values []int, label func(float64) string) []plot.Tick {
	var ticks []plot.Tick
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: float64(v), Label: label(float64(v))})
	}
	return ticks
}

// shortCount labels a round number.
func shortCount(v float64) string {
	switch {
	case v >= 1e6:
		return humanize.Ftoa(v/1e6) + "M"
	case v >= 1e4:
		return humanize.Ftoa(v/1e3) + "k"
	case v >= 1e3:
		return humanize.Commaf(v)
	}
	return humanize.Ftoa(v)
}

// logTicks covers the points' spreads with steps of 1, 2 and 5, or of whole decades if
// those would crowd the axis. There are at least two.
func logTicks(points []point) []plot.Tick {
	low, high := math.Inf(1), 0.0
	for _, p := range points {
		low, high = min(low, p.low), max(high, p.high)
	}
	low, high = low/1.05, high*1.05
	steps := []float64{1, 2, 5}
	if high/low > 10_000 {
		steps = steps[:1]
	}
	var ticks []plot.Tick
	for decade := int(math.Floor(math.Log10(low))) - 1; ; decade++ {
		for _, step := range steps {
			v := step * math.Pow10(decade)
			if v <= low {
				ticks = ticks[:0]
			}
			ticks = append(ticks, plot.Tick{Value: v, Label: shortCount(v)})
			if v >= high {
				return ticks
			}
		}
	}
}
