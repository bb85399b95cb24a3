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

// besideCleaner measures a load whose window is the whole compaction of data: it turns
// compaction on when the warm-up ends, and stops the load when all is compacted.
func (t *trial) besideCleaner(ctx context.Context, c *peer.Client, data keyed.Topic) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opened, ended := make(chan struct{}), make(chan struct{})
	cfg := t.bystanderConfig(longWindow)
	cfg.Duration, cfg.Stop = time.Hour, ended
	cfg.OnWindow = func(open bool) {
		if open {
			close(opened)
		}
	}
	loaded := make(chan error, 1)
	go func() {
		_, err := t.run(ctx, cfg)
		cancel()
		loaded <- err
	}()
	select {
	case <-opened:
	case err := <-loaded:
		return err
	}
	began := time.Now()
	err := data.Compact(ctx, c, trialLimit/2)
	took := time.Since(began)
	close(ended)
	err = errors.Join(<-loaded, err)
	t.Metrics[results.CompactionSeconds] = took.Seconds()
	return err
}
