package suite

import (
	"context"
	"errors"
	"time"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	quotaWindow     = 30 * time.Second
	unrulyWindow    = 20 * time.Second
	floodClients    = 4
	floodPartitions = 8
)

// A quotaLoad is a tenant that takes all it can get for a window.
type quotaLoad struct {
	client  flood.Client
	window  time.Duration
	fetches bool
}

// quotaSteps give Millrace a new process, with several shards to share a budget.
func quotaSteps() []step {
	var all []step
	add := func(v results.Variant, l quotaLoad) {
		kafka := just(results.KafkaDefault)
		all = append(all,
			step{scenario: results.Quota, variant: v, contenders: alone, once: alone, measure: l.measure, fresh: true, flags: []string{"--shards", "2"}},
			step{scenario: results.Quota, variant: v, contenders: kafka, once: kafka, measure: l.measure})
	}
	add(results.Produce, quotaLoad{flood.Producer, quotaWindow, false})
	add(results.Fetch, quotaLoad{flood.Consumer, quotaWindow, true})
	add(results.Deaf, quotaLoad{flood.Deaf, unrulyWindow, false})
	add(results.Reconnecting, quotaLoad{flood.Reconnecting, unrulyWindow, false})
	return all
}

// prepareFlood makes a tenant with a quota, and its topic.
func (t *trial) prepareFlood(ctx context.Context, quota float64) (flood.Config, error) {
	tenant, err := t.broker.NewTenant(ctx, quota)
	if err != nil {
		return flood.Config{}, err
	}
	cfg := flood.Config{
		Addr: t.broker.SecureAddr, Security: tenant.Security, Topic: tenant.Prefix + "flood", Partitions: floodPartitions, Clients: floodClients,
	}
	return cfg, t.broker.With(func(c *peer.Client) error { return c.CreateTopic(ctx, cfg.Topic, cfg.Partitions, nil) })
}

// stockFlood writes, as the superuser, what a flood's consumers would take three windows to read.
func (t *trial) stockFlood(ctx context.Context, of flood.Config, window time.Duration) error {
	cfg := t.config(0)
	cfg.Topic, cfg.Partitions, cfg.RecordSize, cfg.Consumers = of.Topic, of.Partitions, flood.RecordSize, 0
	cfg.Records = int64(3 * results.QuotaRate * max(window, 10*time.Second).Seconds() / floodClients / flood.RecordSize)
	_, err := load.Append(ctx, cfg)
	return err
}

func (l quotaLoad) measure(ctx context.Context, t *trial) error {
	cfg, err := t.prepareFlood(ctx, results.QuotaRate)
	if err == nil && l.fetches {
		err = t.stockFlood(ctx, cfg, t.scaled(l.window))
	}
	if err == nil {
		err = t.steady(ctx)
	}
	if err != nil {
		return err
	}
	return t.broker.With(func(c *peer.Client) error { return l.watch(ctx, t, cfg, c) })
}

// watch opens its window before the first client connects, so that no first burst is left out.
func (l quotaLoad) watch(ctx context.Context, t *trial, cfg flood.Config, c *peer.Client) error {
	w := t.openWindow()
	f := flood.Start(ctx, cfg, l.client)
	// at waits for a moment of the window, and returns the bytes and the seconds so far. Producers'
	// bytes come from the log, since a broker might store more than it has answered.
	at := func(moment time.Duration) (bytes, seconds float64, err error) {
		if err := machine.Sleep(ctx, time.Until(w.opened.Add(t.scaled(moment)))); err != nil || l.fetches {
			return float64(f.Bytes()), time.Since(w.opened).Seconds(), err
		}
		ends, err := c.Ends(ctx, cfg.Topic)
		for _, end := range ends {
			bytes += float64(end * flood.RecordSize)
		}
		return bytes, time.Since(w.opened).Seconds(), err
	}
	early, half, halfErr := at(l.window / 2)
	all, whole, err := at(l.window)
	w.close(t.Metrics)
	t.Metrics[results.WindowSeconds] = whole
	t.Metrics[results.FloodBytesPerSecond], t.Metrics[results.LateBytesPerSecond] = all/whole, (all-early)/(whole-half)
	return errors.Join(f.Stop(), halfErr, err, w.err)
}
