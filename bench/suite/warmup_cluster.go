package suite

import (
	"context"
	"fmt"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

// warmCluster goes round the loads that the brokers will be measured with. A failover
// and a slow disk are matters of timeouts, and need no warm-up.
func (t *trial) warmCluster(ctx context.Context) error {
	if t.step.restarts() || t.site == onImages {
		return nil
	}
	err := t.fill(ctx)
	switch {
	case err != nil:
	case t.kafka():
		err = t.warmCompilers(ctx)
	default:
		err = t.clusterLap(ctx, 300*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	t.warm = true
	return nil
}

// warmCompilers laps until Kafka's compilers are nearly idle, or the time is up. Three of
// them would get little of the processors beside a full load, so meanwhile they go first.
func (t *trial) warmCompilers(ctx context.Context) error {
	const nearlyIdle = 0.1 // Cores.
	limit := t.scaled(2 * time.Minute)
	switch {
	case t.site == distant:
		limit /= 6
	case t.Part == results.TransactionPart:
		limit /= 2 // It has two clusters to warm.
	case t.Part == results.TenantPart:
		limit = limit * 5 / 8 // It has one JVM, not three.
	}
	t.reniceCompilers(-10)
	defer t.reniceCompilers(0)
	for began := time.Now(); ; {
		w := t.openWindow()
		if err := t.clusterLap(ctx, t.scaled(7*time.Second)); err != nil {
			return err
		}
		compiling := w.compilerCores()
		fmt.Fprintf(t.Progress, "Kafka has warmed up for %.0f s, lately compiling on %.2f cores.\n", time.Since(began).Seconds(), compiling)
		if compiling < nearlyIdle || time.Since(began)+time.Since(w.opened)/2 > limit {
			return nil
		}
	}
}

func (t *trial) reniceCompilers(nice int) {
	for _, p := range t.processes() {
		p.Renice(compilerThreads, nice)
	}
}

// clusterLap creates and deletes its topics as the samples will, so that those paths are compiled too.
func (t *trial) clusterLap(ctx context.Context, pass time.Duration) error {
	if t.Part == results.TransactionPart {
		return t.transactionLap(ctx, pass)
	}
	if t.Part == results.TenantPart {
		return t.tenantLap(ctx, pass)
	}
	configs := []load.Config{t.distanceConfig()}
	if t.site != distant {
		configs = []load.Config{t.smallBatchConfig(clusterPartitions), t.rateConfig(clusterRate), t.bulkConfig(t.size(t.MemoryLimit / 32))}
	}
	for i, cfg := range configs {
		cfg.Topic, cfg.Warmup, cfg.Duration = fmt.Sprint("warm", i), 0, pass
		delete(cfg.TopicConfig, "flush.messages")
		if _, err := load.Run(ctx, cfg); err != nil {
			return err
		}
	}
	return t.broker.DeleteTopics(ctx)
}
