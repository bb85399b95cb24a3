package suite

import (
	"context"
	"time"

	"millrace/bench/load"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// The lengths of windows. Most scenarios have the middle one.
const (
	longWindow  = 5 * time.Second
	plainWindow = 2500 * time.Millisecond
	shortWindow = 1500 * time.Millisecond
)

func million(driver load.Driver) measurement {
	return func(ctx context.Context, t *trial) error {
		cfg := t.config(longWindow)
		cfg.Driver, cfg.Rate = driver, 1_000_000
		result, err := t.latency(ctx, cfg, t.observe)
		if err == nil {
			t.Curve = curve(result.Consumed.Latency)
		}
		return err
	}
}

func (t *trial) rateConfig(rate int) load.Config {
	cfg := t.config(plainWindow)
	cfg.Rate = int64(rate)
	return cfg
}

func atRate(rate int) measurement {
	return func(ctx context.Context, t *trial) error {
		_, err := t.latency(ctx, t.rateConfig(rate), t.observe)
		return err
	}
}

func (t *trial) smallBatchConfig(partitions int) load.Config {
	cfg := t.config(plainWindow)
	cfg.Connections, cfg.Partitions, cfg.BatchBytes, cfg.Consumers = 100, partitions, 1<<10, 0
	if partitions >= 1000 {
		cfg.Warmup *= 3 // A partition's first write makes its files.
	}
	return cfg
}

func smallBatches(partitions int) measurement {
	return func(ctx context.Context, t *trial) error {
		_, err := t.run(ctx, t.smallBatchConfig(partitions))
		return err
	}
}

// bulkConfig writes so many bytes of values, and measures all of them.
func (t *trial) bulkConfig(bytes int64) load.Config {
	cfg := t.config(0)
	cfg.RecordSize, cfg.BatchBytes, cfg.Connections, cfg.Consumers = 1000, 1_000_000, 4, 0
	cfg.Records = bytes / int64(cfg.RecordSize)
	return cfg
}

// bulkBytes is less on an image, where only brokers that sync are compared.
func (t *trial) bulkBytes() int64 {
	if t.filesystem != "" {
		return t.size(t.MemoryLimit)
	}
	return t.size(2 * t.MemoryLimit)
}

func bulk(ctx context.Context, t *trial) error {
	if err := t.steady(ctx); err != nil {
		return err
	}
	cfg, before := t.bulkConfig(t.bulkBytes()), t.disk.Traffic()
	if _, err := t.observe(ctx, cfg, load.Run); err != nil || t.disk.Device() == "" {
		return err
	}
	err := t.disk.Sync()
	t.Metrics[results.WriteAmplification] = float64(t.disk.Traffic().Written-before.Written) / float64(cfg.Records*int64(cfg.RecordSize))
	return err
}

func (t *trial) singleConfig() load.Config {
	cfg := t.config(shortWindow)
	cfg.Partitions, cfg.BatchBytes, cfg.InFlight, cfg.Consumers = 1, 1, 1, 0
	return cfg
}

func single(ctx context.Context, t *trial) error {
	_, err := t.run(ctx, t.singleConfig())
	return err
}

func (t *trial) codecConfig(client load.Compression, broker string) load.Config {
	cfg := t.config(shortWindow)
	cfg.Payload, cfg.RecordSize, cfg.Connections, cfg.RequestBytes = load.PayloadJSON, 500, 4, 256<<10
	cfg.Compression, cfg.TopicConfig["compression.type"] = client, broker
	return cfg
}

func codecs(client load.Compression, broker string) measurement {
	return func(ctx context.Context, t *trial) error {
		cfg := t.codecConfig(client, broker)
		if _, err := t.run(ctx, cfg); err != nil {
			return err
		}
		return t.broker.With(func(c *peer.Client) error {
			const lengthPrefix = 12
			batch, err := c.Batch(ctx, topic, 0, 0)
			if err == nil {
				t.Metrics[results.StoredRatio] = float64(lengthPrefix+batch.Length) / float64(int(batch.NumRecords)*cfg.RecordSize)
			}
			return err
		})
	}
}
