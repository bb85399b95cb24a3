package suite

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

// topic is the one that a trial measures. No topic outlives its trial, but sharedTopic,
// those that the rig keeps, and that of a step that keeps its data.
const topic = "measured"

// latencyWarmup outlasts the disk stall that follows the last scenario's clean-up on
// a virtual machine, when the kernel hands the freed memory back two seconds later.
const latencyWarmup = 3 * time.Second

// A trial is a turn being taken, and the sample that it gives.
type trial struct {
	*rig
	results.Sample
	step step
}

func newTrial(r *rig, t turn, round int) *trial {
	return &trial{r, results.Sample{
		Scenario: t.scenario, Variant: t.variant, Contender: t.contender, Round: round, Metrics: results.Metrics{},
	}, t.step}
}

// take readies the broker as far as the step needs, measures, and cleans up.
func (t *trial) take(ctx context.Context) error {
	if t.Contender == results.Host || t.step.keeps > 0 {
		return t.step.measure(ctx, t)
	}
	if err := t.wake(ctx, t.step.flags); err != nil {
		return err
	}
	if !t.warm && !t.step.fresh {
		if err := t.warmUp(ctx); err != nil {
			return errors.Join(err, t.cluster.Exited())
		}
	}
	err := t.step.measure(ctx, t)
	if err == nil {
		err = t.broker.DeleteTopics(ctx, append(t.kept, sharedTopic)...)
	}
	return errors.Join(err, t.cluster.Exited())
}

func (t *trial) scaled(d time.Duration) time.Duration { return time.Duration(float64(d) * t.Scale) }

// config is what every scenario starts from: the lean driver as fast as it can, with
// a live consumer, for a window that follows a quarter of its length unmeasured.
func (t *trial) config(window time.Duration) load.Config {
	cfg := load.DefaultConfig()
	cfg.Brokers, cfg.Driver, cfg.Rate = t.cluster.Addrs(), load.Lean, 0
	cfg.Topic, cfg.Keep, cfg.TopicConfig = topic, true, map[string]string{}
	maps.Copy(cfg.TopicConfig, topicSettings[t.Contender])
	if t.clustered() {
		cfg.ReplicationFactor, cfg.TopicConfig["min.insync.replicas"] = clusterSize, "2"
	}
	cfg.Warmup, cfg.Duration, cfg.Timeout = t.scaled(window/4), t.scaled(window), time.Minute
	return cfg
}

// run measures a load on a steady broker.
func (t *trial) run(ctx context.Context, cfg load.Config) (*load.Result, error) {
	if err := t.steady(ctx); err != nil {
		return nil, err
	}
	return t.observe(ctx, cfg, load.Run)
}

// runAlone measures the baseline of a load that is about to be disturbed.
func (t *trial) runAlone(ctx context.Context, cfg load.Config) error {
	cfg.Topic = "alone"
	_, err := t.run(ctx, cfg)
	t.Metrics[results.AloneAckP50], t.Metrics[results.AloneAckP99] = t.Metrics[results.AckP50], t.Metrics[results.AckP99]
	return err
}

// A driver is load.Run or the like.
type driver func(context.Context, load.Config) (*load.Result, error)

// observe runs a load, and notes its figures and the broker's over its window.
func (t *trial) observe(ctx context.Context, cfg load.Config, drive driver) (*load.Result, error) {
	if cfg.Rate > 0 && cfg.Duration > 0 {
		cfg.Warmup = max(cfg.Warmup, t.scaled(latencyWarmup))
	}
	var w window
	track, also := t.track(&w), cfg.OnWindow
	cfg.OnWindow = func(open bool) {
		track(open)
		if also != nil {
			also(open)
		}
	}
	runtime.GC()
	result, err := drive(ctx, cfg)
	if result != nil {
		noteLoad(t.Metrics, result)
	}
	return result, errors.Join(err, w.err)
}
