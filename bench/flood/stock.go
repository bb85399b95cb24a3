package flood

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
)

// Stock is franz-go, which waits out each throttle (KIP-219). It reads a topic only once.
func Stock(ctx context.Context, f *Flood) error {
	if f.cfg.Fetch {
		return f.consume(ctx)
	}
	return f.produce(ctx)
}

func (f *Flood) produce(ctx context.Context) error {
	client, err := f.newStock(kgo.DefaultProduceTopic(f.cfg.Topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(batchBytes), kgo.BrokerMaxWriteBytes(requestBytes), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.MaxBufferedRecords(4*requestBytes/RecordSize))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		} else {
			f.bytes.Add(RecordSize)
		}
	}
	for value := newValue(); ctx.Err() == nil; {
		client.Produce(ctx, kgo.SliceRecord(value), answered)
	}
	return context.Cause(ctx)
}

func (f *Flood) consume(ctx context.Context) error {
	client, err := f.newStock(kgo.ConsumeTopics(f.cfg.Topic), kgo.FetchMaxBytes(requestBytes), kgo.WithHooks(fetchCounter{f}))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		if err := client.PollFetches(ctx).Err(); err != nil {
			return err
		}
	}
}

type fetchCounter struct{ flood *Flood }

// OnBrokerRead implements kgo.HookBrokerRead.
func (c fetchCounter) OnBrokerRead(_ kgo.BrokerMetadata, key int16, bytes int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		c.flood.bytes.Add(int64(bytes))
	}
}

func (f *Flood) newStock(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(f.cfg.Addr), kgo.ClientID(dial.ClientID), kgo.DisableClientMetrics())
	return kgo.NewClient(f.cfg.Security.Options(options...)...)
}
