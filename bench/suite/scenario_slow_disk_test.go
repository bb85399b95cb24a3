package suite

import (
	"testing"

	"millrace/bench/results"
)

func TestSlowDiskHurtsUntilItsLastBadSecond(t *testing.T) {
	kinds := map[rune]results.Second{
		'.': {Records: 1, AckP50: 2000, AckP99: 30_000},
		'm': {Records: 1, AckP50: 2001, AckP99: 3000},
		't': {Records: 1, AckP50: 1000, AckP99: 90_000},
		'0': {},
	}
	for _, c := range []struct {
		slow      string
		seconds   int
		recovered bool
	}{{"...", 0, true}, {"mt..", 2, true}, {"0..", 1, true}, {"m..t.", 4, true}, {"m.m", 3, false}} {
		calm := results.Second{Records: 1, AckP50: 1000, AckP99: 3000}
		timeline := []results.Second{calm, {Records: 1, AckP50: 9000, AckP99: 200_000}, calm}
		for _, kind := range c.slow {
			s := kinds[kind]
			s.Slow = true
			timeline = append(timeline, s)
		}
		if seconds, recovered := hurtFor(timeline); seconds != c.seconds || recovered != c.recovered {
			t.Errorf("%q hurts for %d s (recovered: %v)", c.slow, seconds, recovered)
		}
	}
}
