package suite

import (
	"maps"
	"slices"
	"testing"

	"millrace/bench/results"
)

func TestEveryScaleHasAsManySecondsAloneAsBesideTheFlood(t *testing.T) {
	for scale, want := range map[float64]int{0.01: 2, 0.5: 6, 1: 12, 2: 24} {
		all, count := phases(scale), map[results.Phase]int{}
		for i, phase := range all {
			count[phase]++
			if phase == results.Absent && all[i-1] == results.Flooding {
				t.Errorf("at scale %v, the flood's aftermath counts as second %d alone", scale, i)
			}
		}
		if count[results.Absent] != want || count[results.Flooding] != want-1 || count[results.Arriving] != 1 {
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

func TestRatioIsOfAllRecordsFromTheOnsetOn(t *testing.T) {
	pooled, got := newLatencies(), results.Metrics{}
	for _, s := range []struct {
		phase           results.Phase
		records, micros int64
	}{{"", 100, 2000}, {results.Absent, 100, 400}, {results.Arriving, 2, 1200}, {results.Flooding, 98, 500}, {results.Leaving, 100, 2000}} {
		second := newLatencies().alone
		if err := second.RecordValues(s.micros, s.records); err != nil {
			t.Fatal(err)
		}
		pooled.add(s.phase, second)
	}
	pooled.note(got)
	want := results.Metrics{results.AckP99Ratio: 3, results.AloneAckP50: 400, results.AckP50: 500, results.AloneAckP99: 400, results.AckP99: 1200}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnePauseOfTheMachineDoesNotDecideTheTypicalRatio(t *testing.T) {
	got := results.Metrics{}
	noteSeconds(got, slices.Concat(seconds(results.Absent, 400, 15_000, 400), seconds(results.Arriving, 9000),
		seconds(results.Flooding, 600, 600, 600, 20_000), seconds(results.Leaving, 90_000)), 50e6)
	want := results.Metrics{
		results.TypicalAckP99Ratio: 1.5, results.OnsetAckP99: 9000, results.WorstAloneAckP99: 15_000, results.WorstAckP99: 20_000,
		results.FloodBytesPerSecond: 10e6,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSecondWithoutAnAnswerIsNotAFastOne(t *testing.T) {
	got := results.Metrics{}
	noteSeconds(got, slices.Concat(seconds(results.Absent, 500), seconds(results.Arriving, 500), []results.Second{{Phase: results.Flooding}}), 0)
	if worst := got[results.WorstAckP99]; worst != 1e6 {
		t.Errorf("the worst second has %v", worst)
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
