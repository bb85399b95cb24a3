package suite

import (
	"context"

	"millrace/bench/load"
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

func tlsSteps() (all []step) {
	for _, l := range tlsLoads {
		all = append(all,
			step{scenario: results.TLS, variant: results.InPlaintext(l.variant), contenders: pair, measure: l.inPlaintext},
			step{scenario: results.TLS, variant: results.Encrypted(l.variant), contenders: pair, measure: l.encrypted})
	}
	return all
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
