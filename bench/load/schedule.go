package load

import (
	"math"
	"time"
)

// A schedule says when each record of a run is due, counted from the run's
// start. It depends on nothing that happens during the run.
type schedule struct {
	gap, burstGap          float64 // Nanoseconds between records.
	burstStart, burstEnd   float64 // Nanoseconds.
	burstFirst, burstAfter float64 // The records due at those two moments.
}

// newSchedule returns nil for a run without a rate.
func newSchedule(c *Config) *schedule {
	if c.Rate == 0 {
		return nil
	}
	s := &schedule{gap: float64(time.Second) / float64(c.Rate)}
	s.burstGap = s.gap
	if b := c.Burst; b.Length > 0 {
		s.burstGap /= b.Factor
		s.burstStart = float64(c.Warmup + b.Start)
		s.burstEnd = s.burstStart + float64(b.Length)
		s.burstFirst = s.burstStart / s.gap
		s.burstAfter = s.burstFirst + float64(b.Length)/s.burstGap
	}
	return s
}

// due is the intended send time of a record.
func (s *schedule) due(record int64) time.Duration {
	switch i := float64(record); {
	case i >= s.burstAfter:
		return time.Duration(s.burstEnd + (i-s.burstAfter)*s.gap)
	case i >= s.burstFirst:
		return time.Duration(s.burstStart + (i-s.burstFirst)*s.burstGap)
	default:
		return time.Duration(i * s.gap)
	}
}

// dueBy is the number of records due at or before t.
func (s *schedule) dueBy(t time.Duration) int64 {
	ns := float64(t)
	inBurst := min(max(ns, s.burstStart), s.burstEnd) - s.burstStart
	n := max(0, int64(math.Floor((ns-inBurst)/s.gap+inBurst/s.burstGap)))
	// Settle rounding by asking due, so that the two never disagree.
	for n > 0 && s.due(n-1) > t {
		n--
	}
	for s.due(n) <= t {
		n++
	}
	return n
}
