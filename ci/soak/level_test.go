package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// minSamples gives each third of a series a median that one stray sample cannot move.
const minSamples = 9

var (
	errGrows    = errors.New("it does not level off")
	errTooShort = errors.New("too few samples to tell")
)

// A series is one quantity at each rest.
type series struct {
	name string
	// slack is how far it may rise by chance.
	slack   float64
	samples []float64
}

// judge takes the first third for warming up, and wants the last no higher than the second.
// So it finds a steady leak that comes to three times the slack over the whole run.
func (s series) judge() error {
	if len(s.samples) < minSamples {
		return fmt.Errorf("%s: %w", s.name, errTooShort)
	}
	if _, second, last := s.thirds(); last-second > s.slack {
		return fmt.Errorf("%s: %w: it rose from %.1f to %.1f, and may by %v: %.1f", s.name, errGrows, second, last, s.slack, s.samples)
	}
	return nil
}

// thirds gives the median of each.
func (s series) thirds() (first, second, last float64) {
	n := len(s.samples)
	return median(s.samples[:n/3]), median(s.samples[n/3 : n-n/3]), median(s.samples[n-n/3:])
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func TestJudgeTellsLeaksFromLevelSeries(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for name, tc := range map[string]struct {
		length int
		at     func(i int) int
		want   error
	}{
		"flat":                     {60, func(int) int { return 100 }, nil},
		"noisy":                    {60, func(int) int { return 100 + dice.IntN(20) }, nil},
		"a cache that fills":       {60, func(i int) int { return min(i, 25) * 50 }, nil},
		"a sawtooth":               {60, func(i int) int { return i % 5 * 100 }, nil},
		"a spike at the end":       {9, func(i int) int { return i / 8 * 1000 }, nil},
		"falling":                  {60, func(i int) int { return 1000 - 10*i }, nil},
		"a slow leak":              {60, func(i int) int { return 100_000 + i }, errGrows},
		"a leak under noise":       {60, func(i int) int { return i + dice.IntN(20) }, errGrows},
		"a leak under a sawtooth":  {60, func(i int) int { return i + i%5*100 }, errGrows},
		"a leak in steps":          {60, func(i int) int { return i / 15 * 15 }, errGrows},
		"a leak that starts late":  {60, func(i int) int { return max(0, i-40) * 2 }, errGrows},
		"a leak with a last dip":   {60, func(i int) int { return i % 59 }, errGrows},
		"a leak in a short run":    {9, func(i int) int { return i * 4 }, errGrows},
		"a run that shows nothing": {8, func(i int) int { return i * 1000 }, errTooShort},
	} {
		s := series{name: name, slack: 10}
		for i := range tc.length {
			s.samples = append(s.samples, float64(tc.at(i)))
		}
		if err := s.judge(); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}
