package keyed

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"millrace/bench/peer"
	"millrace/engine/batch"
)

const batchRecords = 2000

// Write creates the topic, as one that is not compacted yet, and fills it.
func (t Topic) Write(ctx context.Context, c *peer.Client) error {
	err := c.CreateTopic(ctx, t.Name, t.Partitions, map[string]string{"segment.bytes": strconv.FormatInt(t.SegmentBytes, 10)})
	if err != nil {
		return err
	}
	errs := make([]error, t.Partitions)
	var wg sync.WaitGroup
	for p := range errs {
		wg.Go(func() { errs[p] = t.writePartition(ctx, c, p) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func (t Topic) writePartition(ctx context.Context, c *peer.Client, partition int) error {
	var builder batch.Builder
	var r record
	for offset := int64(0); offset < t.end(); {
		first, now := offset, time.Now().UnixMilli()
		for end := t.batchEnd(first); offset < end; offset++ {
			t.fill(&r, partition, offset)
			builder.Add(batch.Record{Timestamp: now, Key: r.key, Value: r.value})
		}
		if err := c.Append(ctx, t.Name, partition, first, builder.Build()); err != nil {
			return err
		}
	}
	return nil
}

// batchEnd is the offset after the batch that starts at first.
func (t Topic) batchEnd(first int64) int64 {
	switch {
	case first < t.marker():
		return min(first+batchRecords, t.marker())
	case first == t.marker():
		return t.fillers()
	}
	return first + 1
}
