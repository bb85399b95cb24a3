package flood

import (
	"context"
	"crypto/rand"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/dial"
)

// Producer is stock franz-go, which waits out each throttle (KIP-219).
func Producer(ctx context.Context, f *Flood) error {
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

// Consumer is stock franz-go, reading the topic from its start.
func Consumer(ctx context.Context, f *Flood) error {
	client, err := f.newStock(kgo.ConsumeTopics(f.cfg.Topic), kgo.FetchMaxBytes(requestBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { f.bytes.Add(int64(len(r.Value))) })
	}
}

func (f *Flood) newStock(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(f.cfg.Addr), kgo.ClientID(dial.ClientID), kgo.DisableClientMetrics())
	return kgo.NewClient(f.cfg.Security.Options(options...)...)
}

func newValue() []byte {
	value := make([]byte, RecordSize)
	rand.Read(value)
	return value
}
