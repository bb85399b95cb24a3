package suite

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	storedPartitions = 8
	seeks            = 200
)

// stored fills its topic in the first round. In each round it starts the stopped
// broker with nothing cached, seeks, writes, and kills it.
func stored(size int64) measurement {
	return func(ctx context.Context, t *trial) error {
		size := t.size(size)
		if t.broker == nil {
			if err := t.fillStored(ctx, size); err != nil {
				return err
			}
		}
		if err := machine.Evict(t.broker.Data()); err != nil {
			return err
		}
		if err := t.restart(ctx, results.StartSeconds); err != nil {
			return err
		}
		if err := t.broker.With(func(c *peer.Client) error { return t.useStored(ctx, c, size) }); err != nil {
			return errors.Join(err, t.broker.Exited())
		}
		t.broker.Kill()
		if err := t.restart(ctx, results.CrashStartSeconds); err != nil {
			return err
		}
		return t.broker.Stop(ctx)
	}
}

func (t *trial) storedConfig(size int64) load.Config {
	cfg := t.bulkConfig(size)
	cfg.Partitions, cfg.BatchBytes = storedPartitions, 300_000
	cfg.TopicConfig["retention.bytes"] = strconv.FormatInt(size/storedPartitions, 10)
	cfg.TopicConfig["segment.bytes"] = strconv.FormatInt(max(t.size(32<<20), 1<<20), 10)
	return cfg
}

func (t *trial) fillStored(ctx context.Context, size int64) error {
	if err := t.open(ctx, "--set", "log.retention.check.interval.ms=250"); err != nil {
		return err
	}
	if _, err := load.Run(ctx, t.storedConfig(size)); err != nil {
		return errors.Join(err, t.broker.Exited())
	}
	return errors.Join(t.broker.Stop(ctx), t.disk.Sync())
}

func (t *trial) useStored(ctx context.Context, c *peer.Client, size int64) error {
	if err := t.steady(ctx); err != nil {
		return err
	}
	cfg := t.storedConfig(size)
	starts, err := c.Starts(ctx, topic)
	if err != nil {
		return err
	}
	ends, err := c.Ends(ctx, topic)
	if err != nil {
		return err
	}
	for p := range ends {
		t.Metrics[results.StoredBytes] += float64((ends[p] - starts[p]) * int64(cfg.RecordSize))
	}
	// Retention may be at work on the oldest tenth.
	if err := t.seek(ctx, c, ends, cfg.Records/storedPartitions*9/10); err != nil {
		return err
	}
	cfg.Records, cfg.Warmup, cfg.Duration = 0, t.scaled(time.Second), t.scaled(plainWindow)
	if _, err := t.observe(ctx, cfg, load.Append); err != nil {
		return err
	}
	// A window that is scaled down may be shorter than retention's interval.
	return machine.Await(ctx, "retention to have deleted something", 50*time.Millisecond, time.Second, func() bool {
		later, err := c.Starts(ctx, topic)
		return err == nil && !slices.Equal(starts, later)
	})
}

// seek times fetches at random among the last so many offsets of each partition.
func (t *trial) seek(ctx context.Context, c *peer.Client, ends []int64, span int64) error {
	random := rand.New(rand.NewPCG(1, uint64(t.Round)))
	var times []time.Duration
	for range 1 + seeks {
		p := random.IntN(len(ends))
		began := time.Now()
		if _, err := c.Batch(ctx, topic, p, ends[p]-1-random.Int64N(min(span, ends[p]))); err != nil {
			return err
		}
		times = append(times, time.Since(began))
	}
	times = times[1:] // The first connected.
	t.Metrics[results.SeekP50], t.Metrics[results.SeekP99] = percentile(times, 50), percentile(times, 99)
	return nil
}
