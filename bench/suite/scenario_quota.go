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
	quotaWindow = 30 * time.Second
	// kafkaQuotaWindow is how much unused quota Kafka lets a new tenant spend at once.
	kafkaQuotaWindow = 11 * time.Second
)

// quotaSteps give Millrace a new process, with several shards to share a budget.
func quotaSteps() []step {
	var all []step
	add := func(v results.Variant, client flood.Client) {
		kafka := just(results.KafkaDefault)
		all = append(all,
			step{scenario: results.Quota, variant: v, contenders: alone, once: alone, measure: quota(client), fresh: true, flags: []string{"--shards", "2"}},
			step{scenario: results.Quota, variant: v, contenders: kafka, once: kafka, measure: quota(client)})
	}
	add(results.Stock, flood.Stock)
	add(results.Deaf, flood.Deaf)
	add(results.Reconnecting, flood.Reconnecting) // Last, since Kafka keeps its muted connections for minutes.
	return all
}

// A greedyTenant writes to one topic and reads another, each as fast as its quota for that allows.
type greedyTenant struct {
	*trial
	client           flood.Client
	writing, reading flood.Config
}

func quota(client flood.Client) measurement {
	return func(ctx context.Context, t *trial) (err error) {
		g := greedyTenant{trial: t, client: client}
		if g.writing, err = t.prepareFlood(ctx); err != nil {
			return err
		}
		g.reading = g.writing
		g.reading.Topic, g.reading.Fetch = g.writing.Topic+"-backlog", true
		if err := g.writeBacklog(ctx); err != nil {
			return err
		}
		if err := t.steady(ctx); err != nil {
			return err
		}
		return t.broker.With(func(c *peer.Client) error { return g.watch(ctx, c) })
	}
}

// writeBacklog writes, as the superuser, so much that readers who get twice their quota do not run out.
func (g greedyTenant) writeBacklog(ctx context.Context) error {
	cfg := g.config(0)
	cfg.Topic, cfg.Partitions, cfg.RecordSize, cfg.Consumers = g.reading.Topic, g.reading.Partitions, flood.RecordSize, 0
	cfg.Records = int64(2 * results.QuotaRate * max(g.scaled(quotaWindow), kafkaQuotaWindow).Seconds() / floodClients / flood.RecordSize)
	_, err := load.Run(ctx, cfg)
	return err
}

// A quotaUse is what a tenant has moved since its window opened.
type quotaUse struct{ written, fetched, seconds float64 }

// watch opens its window before the first client connects, so that no first burst is left out.
func (g greedyTenant) watch(ctx context.Context, c *peer.Client) error {
	w := g.openWindow()
	writers, readers := flood.Start(ctx, g.writing, g.client), flood.Start(ctx, g.reading, g.client)
	// The written bytes come from the log, since a broker might store more than it has answered.
	at := func(moment time.Duration) (quotaUse, error) {
		if err := machine.Sleep(ctx, time.Until(w.opened.Add(g.scaled(moment)))); err != nil {
			return quotaUse{}, err
		}
		ends, err := c.Ends(ctx, g.writing.Topic)
		use := quotaUse{fetched: float64(readers.Bytes()), seconds: time.Since(w.opened).Seconds()}
		for _, end := range ends {
			use.written += float64(end * flood.RecordSize)
		}
		return use, err
	}
	half, halfErr := at(quotaWindow / 2)
	whole, err := at(quotaWindow)
	w.close(g.Metrics)
	noteQuotaUse(g.Metrics, half, whole)
	return errors.Join(writers.Stop(), readers.Stop(), halfErr, err, w.err)
}

func noteQuotaUse(m results.Metrics, half, whole quotaUse) {
	late := whole.seconds - half.seconds
	m[results.WindowSeconds] = whole.seconds
	m[results.FloodBytesPerSecond], m[results.LateBytesPerSecond] = whole.written/whole.seconds, (whole.written-half.written)/late
	m[results.FetchedBytesPerSecond], m[results.LateFetchedBytesPerSecond] = whole.fetched/whole.seconds, (whole.fetched-half.fetched)/late
}
