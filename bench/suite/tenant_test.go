package suite

import (
	"maps"
	"slices"
	"testing"

	"millrace/bench/results"
)

func TestEveryScaleHasAsManySecondsAloneAsBesideTheFlood(t *testing.T) {
	for scale, want := range map[float64]int{0.01: 2, 0.5: 4, 1: 6, 2: 12} {
		all, count := phases(scale), map[results.Phase]int{}
		for i, phase := range all {
			count[phase]++
			if phase == results.Absent && all[i-1] == results.Flooding {
				t.Errorf("at scale %v, the flood's aftermath counts as second %d alone", scale, i)
			}
		}
		if count[results.Absent] != want || count[results.Flooding] != want || count[results.Arriving] != want/2 {
			t.Errorf("scale %v has %v", scale, count)
		}
	}
}

// seconds have these p99s, and a p50 of half that.
func seconds(phase results.Phase, p99s ...int64) (all []results.Second) {
	for _, p99 := range p99s {
		all = append(all, results.Second{Records: quietRate, AckP50: p99 / 2, AckP99: p99, Phase: phase})
	}
	return all
}

func TestOnePauseOfTheMachineDoesNotDecideTheRatio(t *testing.T) {
	got := results.Metrics{}
	noteNeighbours(got, slices.Concat(seconds(results.Absent, 400, 15_000, 400), seconds(results.Arriving, 9000),
		seconds(results.Flooding, 600, 600, 20_000), seconds(results.Leaving, 90_000)), 30e6)
	want := results.Metrics{
		results.AckP99Ratio: 1.5, results.AloneAckP50: 200, results.AckP50: 300, results.AloneAckP99: 400, results.AckP99: 600,
		results.OnsetAckP99: 9000, results.WorstAloneAckP99: 15_000, results.WorstAckP99: 20_000, results.FloodBytesPerSecond: 10e6,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSecondWithoutAnAnswerIsNotAFastOne(t *testing.T) {
	got := results.Metrics{}
	noteNeighbours(got, slices.Concat(seconds(results.Absent, 500), seconds(results.Arriving, 500), []results.Second{{Phase: results.Flooding}}), 0)
	if ratio := got[results.AckP99Ratio]; ratio != 2000 {
		t.Errorf("the ratio is %v", ratio)
	}
}

func TestFirstBurstCountsInTheWindowButNotInItsSecondHalf(t *testing.T) {
	got := results.Metrics{}
	noteQuotaUse(got, quotaUse{written: 180, fetched: 150, seconds: 15}, quotaUse{written: 330, fetched: 270, seconds: 30})
	want := results.Metrics{
		results.WindowSeconds: 30, results.FloodBytesPerSecond: 11, results.LateBytesPerSecond: 10,
		results.FetchedBytesPerSecond: 9, results.LateFetchedBytesPerSecond: 8,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
