package suite

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

func TestRecoveryCountsFromTheBurstsEnd(t *testing.T) {
	for _, c := range []struct {
		after     []int64
		seconds   int
		recovered bool
	}{
		{[]int64{40, 900}, 0, true},
		{[]int64{900, 41, 40}, 2, true},
		{[]int64{0, 10}, 1, true}, // Nothing arrived in the first.
		{[]int64{900, 41}, 2, false},
	} {
		timeline := []results.Second{{EndToEndP99: 20}, {EndToEndP99: 10}, {EndToEndP99: 5, Burst: true}}
		for _, p99 := range c.after {
			timeline = append(timeline, results.Second{EndToEndP99: p99})
		}
		if seconds, recovered := recovery(timeline); seconds != c.seconds || recovered != c.recovered {
			t.Errorf("%v gives %d, %v, want %d, %v", c.after, seconds, recovered, c.seconds, c.recovered)
		}
	}
}

func TestTimelineHasEachSecondOfTheWindowOnce(t *testing.T) {
	cfg := load.Config{Warmup: time.Second, Duration: 3 * time.Second, Burst: load.Burst{Start: time.Second, Length: time.Second}}
	var samples []load.Sample
	for i, end := range []float64{1.001, 2.002, 3.001, 4.003, 4.2, 5} {
		samples = append(samples, load.Sample{End: end, Produced: load.Activity{Records: int64(i)}})
	}
	want := []results.Second{{Records: 1}, {Records: 2, Burst: true}, {Records: 3}}
	if got := timeline(cfg, samples); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPercentileIsByRank(t *testing.T) {
	times := []time.Duration{4000, 1000, 3000, 2000}
	for p, want := range map[float64]float64{0: 1, 50: 2, 51: 3, 99: 4, 100: 4} {
		if got := percentile(times, p); got != want {
			t.Errorf("p%v is %v, want %v", p, got, want)
		}
	}
}

func TestFiguresFitInJSON(t *testing.T) {
	got := rounded(results.Metrics{results.BrokerCores: 1.0 / 3, results.DriverCores: math.NaN(), results.AckMax: math.Inf(1)})
	if want := (results.Metrics{results.BrokerCores: 0.3333333}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
