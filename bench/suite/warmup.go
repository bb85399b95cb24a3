package suite

import (
	"context"
	"fmt"
	"time"

	"millrace/bench/load"
)

// warmUp takes a broker down the paths that will be measured, in a cgroup that
// is already at its limit. Kafka spends long enough on each for its compiler to settle.
func (t *trial) warmUp(ctx context.Context) error {
	pass := 100 * time.Millisecond
	if t.kafka() {
		pass = t.scaled(3 * time.Second)
	}
	franz := t.config(0)
	franz.Driver = load.Franz
	passes := []load.Config{t.smallBatchConfig(100), t.singleConfig(), t.config(0), franz}
	for i := range passes {
		passes[i].Warmup, passes[i].Duration = 0, pass
	}
	passes[2].Rate, passes[3].Rate = 500_000, 500_000
	if err := t.fill(ctx); err != nil {
		return err
	}
	for i, cfg := range append(passes, t.bulkConfig(t.size(t.MemoryLimit/4))) {
		cfg.Topic, cfg.TopicConfig = fmt.Sprint("warm", i), nil
		if _, err := load.Run(ctx, cfg); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	t.warm = true
	return t.broker.DeleteTopics(ctx)
}
