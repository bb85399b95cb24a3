package suite

import (
	"context"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	clusterSize       = 3
	clusterPartitions = 100 // Of the small batches.
	clusterRate       = 100_000
	roundTrip         = 10 * time.Millisecond
)

func clusterSmallBatches(ctx context.Context, t *trial) error {
	return t.runReplicated(ctx, t.smallBatchConfig(clusterPartitions))
}

func clusterLatency(ctx context.Context, t *trial) error {
	cfg := t.rateConfig(clusterRate)
	cfg.Duration = t.scaled(longWindow)
	_, err := t.latency(ctx, cfg, t.observeReplicated)
	return err
}

func clusterBulk(ctx context.Context, t *trial) error {
	return t.runReplicated(ctx, t.bulkConfig(t.size(t.MemoryLimit/2)))
}

// distanceConfig keeps 20 MiB in flight, in batches well under the size of a follower's
// fetch. They go to one partition, so that one link to each follower carries them.
func (t *trial) distanceConfig() load.Config {
	cfg := t.config(plainWindow)
	cfg.Partitions, cfg.Connections, cfg.RecordSize, cfg.Consumers = 1, 64, 1000, 0
	cfg.Warmup *= 2
	return cfg
}

func distance(ctx context.Context, t *trial) error { return t.runReplicated(ctx, t.distanceConfig()) }

func (t *trial) runReplicated(ctx context.Context, cfg load.Config) error {
	if err := t.steady(ctx); err != nil {
		return err
	}
	_, err := t.observeReplicated(ctx, cfg, load.Run)
	return err
}

// observeReplicated is observe with an eye on the ISRs, since a cluster that drops a
// follower has less to do. What no consumer read live is read afterwards.
func (t *trial) observeReplicated(ctx context.Context, cfg load.Config, drive driver) (result *load.Result, err error) {
	stop := t.watchInSync(ctx, cfg.Topic)
	result, err = t.observe(ctx, cfg, drive)
	stop()
	if err != nil {
		return nil, err
	}
	t.Metrics[results.CPUPerRecord] = 1e6 * t.Metrics[results.BrokerCores] / t.Metrics[results.RecordsPerSecond]
	if cfg.Consumers == 0 {
		cfg.Consumers = 1
		_, err = load.Reread(ctx, cfg, result.Dataset)
	}
	return result, err
}

// watchInSync follows a topic's ISRs until stop, which notes the smallest.
func (t *trial) watchInSync(ctx context.Context, topic string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	fewest := make(chan int, 1)
	go func() { fewest <- t.fewestInSync(ctx, topic) }()
	return func() {
		cancel()
		if n := <-fewest; n <= clusterSize {
			t.Metrics[results.FewestInSync] = float64(n)
		}
	}
}

// fewestInSync looks at a topic until ctx ends. It returns more than clusterSize if it never saw it.
func (t *trial) fewestInSync(ctx context.Context, topic string) int {
	fewest := clusterSize + 1
	_ = t.broker.With(func(c *peer.Client) (err error) {
		for err == nil {
			view, _ := c.View(ctx, topic) // The load reports a node that does not answer.
			for _, p := range view.Partitions {
				fewest = min(fewest, len(p.InSync))
			}
			err = machine.Sleep(ctx, 200*time.Millisecond)
		}
		return err
	})
	return fewest
}

// place creates a topic with a partition for each leader, and a replica on every node.
func (t *trial) place(ctx context.Context, cfg *load.Config, leaders ...*peer.Broker) error {
	var replicas [][]int32
	for _, leader := range leaders {
		replicas = append(replicas, []int32{leader.ID, leader.ID%clusterSize + 1, (leader.ID+1)%clusterSize + 1})
	}
	cfg.Partitions = len(leaders)
	return t.broker.With(func(c *peer.Client) error { return c.PlaceTopic(ctx, cfg.Topic, replicas, cfg.TopicConfig) })
}
