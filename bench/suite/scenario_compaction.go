package suite

import (
	"context"
	"errors"
	"time"

	"millrace/bench/keyed"
	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	compactedKeys = 10_000_000
	// cleanerWindow bounds the run, since a cleaner that yields to producers may take minutes.
	cleanerWindow = 20 * time.Second
	// cleanerBackoff has both brokers' cleaners start soon after there is work.
	cleanerBackoff = "log.cleaner.backoff.ms=100"
)

func (t *trial) keyedTopic(keys int64) keyed.Topic {
	const partitions = 16
	return keyed.Topic{Name: "keyed", Partitions: partitions, Keys: t.size(keys) / partitions, SegmentBytes: max(t.size(8<<20), 1<<20)}
}

func (t *trial) bystanderConfig(window time.Duration) load.Config {
	cfg := t.config(window)
	cfg.Rate, cfg.Consumers = 100_000, 0
	return cfg
}

func compaction(ctx context.Context, t *trial) error {
	data := t.keyedTopic(compactedKeys)
	err := t.broker.With(func(c *peer.Client) error {
		if err := errors.Join(t.fill(ctx), data.Write(ctx, c), t.steady(ctx)); err != nil {
			return err
		}
		if t.Scale >= 1 { // A stalled baseline would flatter the ratio.
			if err := machine.AwaitFreePageReports(ctx); err != nil {
				return err
			}
		}
		if err := t.runAlone(ctx, t.bystanderConfig(longWindow)); err != nil {
			return err
		}
		return t.besideCleaner(ctx, c, data)
	})
	if err != nil {
		return err
	}
	return data.Check(ctx, t.broker.Addr)
}

// besideCleaner turns compaction on when a load's warm-up ends, and waits until all of data
// is compacted. The load stops with the cleaner, or before, so its window has no idle time.
func (t *trial) besideCleaner(ctx context.Context, c *peer.Client, data keyed.Topic) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan struct{})
	var took time.Duration
	var failure error
	cfg := t.bystanderConfig(longWindow)
	cfg.Duration, cfg.Stop = t.scaled(cleanerWindow), ended
	cfg.OnWindow = func(open bool) {
		if open {
			go func() {
				defer close(ended)
				began := time.Now()
				failure = data.Compact(ctx, c, trialLimit/2)
				took = time.Since(began)
			}()
		}
	}
	_, err := t.run(ctx, cfg)
	if err == nil {
		t.Metrics[results.CompactedInWindow], err = data.Progress(ctx, c)
	}
	if err != nil {
		select {
		case <-ended: // Its failure may be what cut the load short.
			return errors.Join(failure, err)
		default:
			return err
		}
	}
	<-ended
	t.Metrics[results.CompactionSeconds], t.Metrics[results.PeakRSS] = took.Seconds(), float64(t.broker.Process().PeakResident())
	return failure
}
