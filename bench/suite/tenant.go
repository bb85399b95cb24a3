package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	floodClients    = 4
	floodPartitions = 8
)

// configAs has a tenant run a load, in a topic of its own.
func (t *trial) configAs(tenant peer.Tenant, cfg load.Config) load.Config {
	cfg.Brokers, cfg.Security, cfg.Topic = []string{t.broker.SecureAddr}, tenant.Security, tenant.Prefix+cfg.Topic
	return cfg
}

// prepareFlood makes a tenant with a quota, and the topic that it writes to.
func (t *trial) prepareFlood(ctx context.Context) (flood.Config, error) {
	tenant, err := t.broker.NewTenant(ctx, results.QuotaRate)
	if err != nil {
		return flood.Config{}, err
	}
	cfg := flood.Config{
		Addr: t.broker.SecureAddr, Security: tenant.Security, Topic: tenant.Prefix + "flood", Partitions: floodPartitions, Clients: floodClients,
	}
	return cfg, t.broker.With(func(c *peer.Client) error { return c.CreateTopic(ctx, cfg.Topic, cfg.Partitions, nil) })
}

// tenantLap takes a broker down the paths of TLS and of neighbours, for about twice pass.
func (t *trial) tenantLap(ctx context.Context, pass time.Duration) error {
	tenant, err := t.broker.NewTenant(ctx, 0)
	if err != nil {
		return err
	}
	small, bulk := t.smallBatchConfig(100), t.bulkConfig(t.size(t.MemoryLimit/16))
	small.Warmup, small.Duration = 0, pass/3
	bulk.Consumers, bulk.Read, bulk.Check = tlsReaders, load.ReadAfter, load.CheckOffsets
	for i, cfg := range []load.Config{small, bulk} {
		cfg.Topic = fmt.Sprint("warm", i)
		for _, cfg := range []load.Config{cfg, t.configAs(tenant, cfg)} {
			if _, err := load.Run(ctx, cfg); err != nil {
				return err
			}
		}
	}
	n, err := t.newNeighbours(ctx, flood.Obedient)
	if err != nil {
		return err
	}
	n.quiet.Duration = pass / 2
	f := flood.Start(ctx, n.flooding, n.client)
	_, err = load.Run(ctx, n.quiet)
	return errors.Join(err, f.Stop(), t.broker.DeleteTopics(ctx))
}
