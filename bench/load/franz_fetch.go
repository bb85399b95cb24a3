package load

import (
	"context"
	"fmt"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A franzFetcher is one stock franz-go client, without a group.
type franzFetcher struct {
	*consumer
	client  *kgo.Client
	checked tally
}

func newFranzFetcher(ctx context.Context, c *consumer) (fetcher, error) {
	starts := make(map[int32]kgo.Offset)
	for p := range c.data.Partitions {
		starts[int32(p)] = kgo.NewOffset().At(c.offsets[p])
	}
	client, err := connectFranz(ctx, c.readAdmin.cfg, []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.cfg.Topic: starts}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(fetchMaxWait),
		kgo.FetchMaxBytes(c.fetchBytes()),
		kgo.FetchMaxPartitionBytes(min(fetchPartitionBytes, c.fetchBytes())),
		kgo.WithPools(new(recordPool)),
	})
	return &franzFetcher{consumer: c, client: client}, err
}

func (f *franzFetcher) fetch(ctx context.Context) error {
	for {
		fetches := f.client.PollFetches(ctx)
		now := f.elapsed()
		if err := ctx.Err(); err != nil {
			return err
		}
		var err error
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if err == nil {
				err = f.checkPartition(&p.FetchPartition)
			}
		})
		if err != nil {
			return err
		}
		records := len(f.checked.dues)
		f.delivered(&f.checked, now)
		f.pace(ctx, records)
	}
}

func (f *franzFetcher) checkPartition(p *kgo.FetchPartition) error {
	if p.Err != nil {
		return fmt.Errorf("partition %d: %w", p.Partition, p.Err)
	}
	for _, r := range p.Records {
		if r.Key != nil || len(r.Headers) > 0 {
			return faultAt(ErrChanged, p.Partition, r.Offset, notBare)
		}
		due, err := f.check(p.Partition, r.Offset, r.Value)
		if err != nil {
			return err
		}
		f.checked.note(due)
		r.Recycle()
	}
	return nil
}

// A recordPool is a kgo.PoolRecords. Class i holds slices with room for 2^i records.
type recordPool struct {
	classes [bits.UintSize]sync.Pool
}

func (p *recordPool) GetRecords(n int) []kgo.Record {
	class := bits.Len(uint(max(n, 1) - 1))
	if records, ok := p.classes[class].Get().(*[]kgo.Record); ok {
		return *records
	}
	return make([]kgo.Record, 1<<class)
}

func (p *recordPool) PutRecords(records []kgo.Record) {
	p.classes[bits.Len(uint(cap(records)))-1].Put(&records)
}
