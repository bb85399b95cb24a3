package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/members"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// warmUp takes a broker down the paths that will be measured, in a cgroup that is
// already at its limit. Kafka goes round for about a minute, so that its compiler
// settles, also on the code that it throws away when it meets a new path.
func (t *trial) warmUp(ctx context.Context) error {
	switch t.Part {
	case results.GroupPart:
		return t.warmGroupPaths(ctx)
	case results.ClusterPart, results.TransactionPart, results.TenantPart:
		return t.warmCluster(ctx)
	case results.MirrorPart:
		return t.warmSites(ctx)
	case results.StreamsPart:
		return nil // Each step has a warm-up of its own.
	}
	laps, pass := 1, 100*time.Millisecond
	if t.kafka() {
		laps, pass = 3, t.scaled(2500*time.Millisecond)
	}
	for range laps {
		if err := t.warmLap(ctx, pass); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	if t.kafka() {
		if err := t.warmRarePaths(ctx, pass/2); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	t.warm = true
	return nil
}

// warmJVM laps until a JVM's compilers, which meanwhile go first, are nearly idle or the time is up.
func (t *trial) warmJVM(name string, jvm machine.Process, limit time.Duration, lap func() error) error {
	const nearlyIdle = 0.1 // Cores.
	jvm.Renice(compilerThreads, -10)
	defer jvm.Renice(compilerThreads, 0)
	for began := time.Now(); ; {
		lapBegan, before := time.Now(), compilerCPU(jvm)
		if err := lap(); err != nil {
			return err
		}
		compiling := (compilerCPU(jvm) - before).Seconds() / time.Since(lapBegan).Seconds()
		fmt.Fprintf(t.Progress, "%s has warmed up for %.0f s, lately compiling on %.2f cores.\n", name, time.Since(began).Seconds(), compiling)
		if compiling < nearlyIdle || time.Since(began)+time.Since(lapBegan)/2 > t.scaled(limit) {
			return nil
		}
	}
}

// warmGroupPaths has Kafka compile its commits, its cleaner and its appends. Millrace needs
// no more than each window's own warm-up.
func (t *trial) warmGroupPaths(ctx context.Context) error {
	if t.warm = true; !t.kafka() {
		return nil
	}
	data := t.keyedTopic(compactedKeys / 10)
	err := t.broker.With(func(c *peer.Client) error {
		return errors.Join(data.Write(ctx, c), data.Compact(ctx, c, time.Minute))
	})
	cfg := t.bystanderConfig(longWindow)
	loaded := make(chan error)
	go func() {
		_, err := load.Run(ctx, cfg)
		loaded <- err
	}()
	err = errors.Join(err, t.withGroup(ctx, members.Classic, func(g *members.Group) error {
		if _, err := g.Join(t.groupSize()); err != nil {
			return err
		}
		_, err := g.Commit(t.scaled(2 * longWindow))
		return err
	}), <-loaded, t.broker.DeleteTopics(ctx, sharedTopic))
	if err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return nil
}

// warmRarePaths has Kafka load and compile its codecs and its syncing appends.
func (t *trial) warmRarePaths(ctx context.Context, pass time.Duration) error {
	syncing := t.smallBatchConfig(10)
	syncing.TopicConfig = topicSettings[results.KafkaFsync]
	configs := []load.Config{syncing, syncing}
	for _, codec := range results.CodecNames {
		configs = append(configs, t.codecConfig(load.Compression(codec), "producer"), t.codecConfig("none", codec))
	}
	for i, cfg := range configs {
		cfg.Topic, cfg.Warmup, cfg.Duration = fmt.Sprint("rare", i), 0, pass
		if _, err := load.Run(ctx, cfg); err != nil {
			return err
		}
	}
	return t.broker.DeleteTopics(ctx)
}

func (t *trial) warmLap(ctx context.Context, pass time.Duration) error {
	live := func(driver load.Driver, rate int64) load.Config {
		cfg := t.config(0)
		cfg.Driver, cfg.Rate = driver, rate
		return cfg
	}
	if err := t.fill(ctx); err != nil {
		return err
	}
	for i, cfg := range []load.Config{
		t.bulkConfig(t.size(t.MemoryLimit / 4)), live(load.Franz, 500_000), t.singleConfig(),
		t.smallBatchConfig(10), live(load.Lean, 100_000), t.smallBatchConfig(100), live(load.Lean, 500_000),
	} {
		cfg.Topic, cfg.TopicConfig, cfg.Warmup = fmt.Sprint("warm", i), nil, 0
		if cfg.Records == 0 {
			cfg.Duration = pass
		}
		if _, err := load.Run(ctx, cfg); err != nil {
			return err
		}
	}
	return t.broker.DeleteTopics(ctx)
}
