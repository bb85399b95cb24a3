package suite

import (
	"context"
	"fmt"
	"slices"
	"time"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// tlsReaders are enough to keep both brokers busy.
const tlsReaders = 4

// A tlsLoad runs as the superuser in plaintext, or as a tenant without a quota.
type tlsLoad struct {
	variant results.Variant
	config  func(*trial) load.Config
	reads   bool // What config writes is only the data to read.
}

var tlsLoads = []tlsLoad{
	{results.SmallWrites, func(t *trial) load.Config { return t.smallBatchConfig(100) }, false},
	{results.BulkWrites, func(t *trial) load.Config { return t.bulkConfig(t.size(t.MemoryLimit / 2)) }, false},
	{results.Reads, func(t *trial) load.Config { return t.bulkConfig(t.size(t.MemoryLimit / 8)) }, true},
}

func tenantSteps() []step {
	var all []step
	add := func(s results.Scenario, v results.Variant, m measurement) {
		all = append(all, step{scenario: s, variant: v, contenders: pair, measure: m})
	}
	for _, l := range tlsLoads {
		add(results.TLS, results.InPlaintext(l.variant), l.inPlaintext)
		add(results.TLS, results.Encrypted(l.variant), l.encrypted)
	}
	add(results.Neighbour, results.Stock, neighbour(flood.Producer))
	add(results.Neighbour, results.Deaf, neighbour(flood.Deaf))
	return slices.Concat(all, quotaSteps())
}

// configAs has a tenant run a load, in a topic of its own.
func (t *trial) configAs(tenant peer.Tenant, cfg load.Config) load.Config {
	cfg.Brokers, cfg.Security, cfg.Topic = []string{t.broker.SecureAddr}, tenant.Security, tenant.Prefix+cfg.Topic
	return cfg
}

func (l tlsLoad) inPlaintext(ctx context.Context, t *trial) error {
	return l.measure(ctx, t, l.config(t))
}

func (l tlsLoad) encrypted(ctx context.Context, t *trial) error {
	tenant, err := t.broker.NewTenant(ctx, 0)
	if err != nil {
		return err
	}
	return l.measure(ctx, t, t.configAs(tenant, l.config(t)))
}

func (l tlsLoad) measure(ctx context.Context, t *trial, cfg load.Config) (err error) {
	m := t.Metrics
	if l.reads {
		err = t.readCached(ctx, cfg, tlsReaders)
		m[results.MovedBytesPerSecond] = m[results.ReadBytesPerSecond]
	} else {
		_, err = t.run(ctx, cfg)
		m[results.MovedBytesPerSecond] = m[results.BytesPerSecond]
	}
	perByte := m[results.BrokerCores] / m[results.MovedBytesPerSecond]
	m[results.CPUPerGigabyte], m[results.CPUPerRecord] = 1e9*perByte, 1e6*perByte*float64(cfg.RecordSize)
	return err
}

// tenantLap takes a broker down the paths of every tenants' scenario, for about twice pass.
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
	for _, client := range []flood.Client{flood.Producer, flood.Deaf} {
		n, err := t.newNeighbours(ctx, client)
		if err != nil {
			return err
		}
		if err := n.warm(ctx, pass/4); err != nil {
			return err
		}
	}
	return t.broker.DeleteTopics(ctx)
}
