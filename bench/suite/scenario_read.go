package suite

import (
	"context"
	"errors"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
)

// reread has so many readers, who connect as cfg says, read a dataset once, and returns the
// bytes that they got. They check only offsets, or the checking would be the limit.
func reread(ctx context.Context, cfg load.Config, d load.Dataset, readers int) (int64, error) {
	cfg.Consumers, cfg.Check = readers, load.CheckOffsets
	result, err := load.Reread(ctx, cfg, d)
	if result == nil {
		return 0, err
	}
	return result.Consumed.Records * int64(d.RecordSize), err
}

func fanOut(ctx context.Context, t *trial) error {
	// An eighth of the limit fits in the cache beside Kafka's heap.
	cfg := t.config(0)
	cfg.Records, cfg.Consumers = t.MemoryLimit/8/int64(cfg.RecordSize), 0
	return t.readCached(ctx, cfg, 8)
}

// readCached writes what cfg says, and measures readers who go round and round it.
func (t *trial) readCached(ctx context.Context, cfg load.Config, readers int) error {
	if err := t.steady(ctx); err != nil {
		return err
	}
	written, err := load.Run(ctx, cfg)
	if err != nil {
		return err
	}
	if _, err := reread(ctx, cfg, written.Dataset, readers); err != nil {
		return err
	}
	if err := t.steady(ctx); err != nil {
		return err
	}
	w := t.openWindow()
	var total int64
	for err == nil && time.Since(w.opened) < t.scaled(shortWindow) {
		var bytes int64
		bytes, err = reread(ctx, cfg, written.Dataset, readers)
		total += bytes
	}
	w.noteReads(t.Metrics, total)
	w.close(t.Metrics)
	return errors.Join(err, w.err)
}

func coldReader(ctx context.Context, t *trial) error {
	backlog, err := t.writeBacklog(ctx)
	if err != nil {
		return err
	}
	cfg := t.config(plainWindow)
	cfg.Rate, cfg.Consumers = 250_000, 0
	if err := t.runAlone(ctx, cfg); err != nil {
		return err
	}
	if err := t.steady(ctx); err != nil {
		return err
	}

	reading, stop := context.WithCancel(ctx)
	read, w := make(chan error), t.openWindow()
	var total int64
	go func() { read <- t.readBacklog(reading, backlog, &total) }()
	_, err = t.observe(ctx, cfg, load.Run)
	stop()
	err = errors.Join(err, <-read)
	w.noteReads(t.Metrics, total)
	return err
}

// writeBacklog writes more than the cache holds, so that a reader who goes round and
// round it stays on the disk.
func (t *trial) writeBacklog(ctx context.Context) (load.Dataset, error) {
	if err := t.fill(ctx); err != nil {
		return load.Dataset{}, err
	}
	cfg := t.bulkConfig(t.size(t.MemoryLimit * 5 / 4))
	cfg.Topic = "backlog"
	written, err := load.Run(ctx, cfg)
	if err != nil {
		return load.Dataset{}, err
	}
	if err := errors.Join(t.disk.Sync(), t.evict(cfg.Topic), t.steady(ctx)); err != nil || t.Scale < 1 {
		return written.Dataset, err
	}
	// Or the stalls that the eviction causes would flatter the ratio, by raising its baseline.
	return written.Dataset, machine.AwaitFreePageReports(ctx)
}

// readBacklog reads until ctx ends, and adds the bytes to total.
func (t *trial) readBacklog(ctx context.Context, backlog load.Dataset, total *int64) error {
	for {
		bytes, err := reread(ctx, t.config(plainWindow), backlog, 1)
		*total += bytes
		if err == nil && (t.cgroup == nil || t.Scale < 1) { // Then the backlog fits in the cache.
			err = t.evict(backlog.Topic)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (t *trial) evict(topic string) error {
	var err error
	for _, dir := range t.broker.PartitionDirs(topic) {
		err = errors.Join(err, machine.Evict(dir))
	}
	return err
}
