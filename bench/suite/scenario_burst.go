package suite

import (
	"context"
	"slices"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

func burst(ctx context.Context, t *trial) error {
	cfg := t.config(0)
	cfg.Rate, cfg.SlowConsumers, cfg.SlowRate = 500_000, 1, 1_000_000
	cfg.Burst = load.Burst{Factor: 3, Start: t.seconds(2), Length: t.seconds(10)}
	cfg.Warmup, cfg.Duration = t.seconds(3), cfg.Burst.Start+cfg.Burst.Length+t.seconds(6)
	result, err := t.run(ctx, cfg)
	if result == nil {
		return err
	}
	t.Metrics[results.Lost] = float64(max(0, result.Produced.Records-min(result.Consumed.Records, result.SlowConsumed.Records)))
	t.Timeline = timeline(cfg, result.Timeline)
	t.noteRecovery(recovery(t.Timeline))
	return err
}

// seconds scales a phase, and keeps it whole seconds, like the timeline.
func (t *trial) seconds(n int) time.Duration {
	return max(time.Second, t.scaled(time.Duration(n)*time.Second).Round(time.Second))
}

func (t *trial) noteRecovery(seconds int, recovered bool) {
	t.Metrics[results.RecoverySeconds], t.Metrics[results.Recovered] = float64(seconds), 0
	if recovered {
		t.Metrics[results.Recovered] = 1
	}
}

// timeline keeps the seconds of the window.
func timeline(cfg load.Config, samples []load.Sample) []results.Second {
	var seconds []results.Second
	for _, s := range samples {
		end := time.Duration(s.End*float64(time.Second)).Round(time.Second) - cfg.Warmup
		if end > time.Duration(len(seconds))*time.Second && end <= cfg.Duration {
			seconds = append(seconds, results.Second{
				Records: s.Produced.Records, EndToEndP99: s.Consumed.P99, AckP50: s.Produced.P50, AckP99: s.Produced.P99,
				Burst: end > cfg.Burst.Start && end <= cfg.Burst.Start+cfg.Burst.Length,
			})
		}
	}
	return seconds
}

// recovery counts the seconds between the burst and the first in which records arrive
// within twice the worst p99 from before it.
func recovery(timeline []results.Second) (seconds int, recovered bool) {
	first := slices.IndexFunc(timeline, func(s results.Second) bool { return s.Burst })
	if first < 0 {
		return 0, false
	}
	var usual int64
	for _, s := range timeline[:first] {
		usual = max(usual, s.EndToEndP99)
	}
	for _, s := range timeline[first:] {
		switch {
		case s.Burst:
		case s.EndToEndP99 > 0 && s.EndToEndP99 <= 2*usual:
			return seconds, true
		default:
			seconds++
		}
	}
	return seconds, false
}
