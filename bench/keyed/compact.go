package keyed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/machine"
	"millrace/bench/peer"
)

const (
	pollInterval = 50 * time.Millisecond
	// readPatience is how long Check waits for a record.
	readPatience = 30 * time.Second
)

// Compact turns compaction on, and waits until every partition has lost its last
// superseded record.
func (t Topic) Compact(ctx context.Context, c *peer.Client, patience time.Duration) error {
	// With any higher ratio, a cleaner that needs several passes may stop short of the end.
	err := c.SetTopic(ctx, t.Name, map[string]*string{"cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0")})
	if err != nil {
		return err
	}
	partition := 0
	waited := machine.Await(ctx, "compaction to end", pollInterval, patience, func() bool {
		for ; partition < t.Partitions; partition++ {
			var done bool
			if done, err = t.isCompacted(ctx, c, partition); !done {
				return err != nil
			}
		}
		return true
	})
	return errors.Join(waited, err)
}

func (t Topic) isCompacted(ctx context.Context, c *peer.Client, partition int) (bool, error) {
	marker, err := c.Batch(ctx, t.Name, partition, t.marker()+1)
	return err == nil && marker.NumRecords == 1, err
}

// Progress is the share of the partitions that are compacted.
func (t Topic) Progress(ctx context.Context, c *peer.Client) (float64, error) {
	var compacted float64
	for partition := range t.Partitions {
		if done, err := t.isCompacted(ctx, c, partition); err != nil {
			return 0, err
		} else if done {
			compacted++
		}
	}
	return compacted / float64(t.Partitions), nil
}

// Check reads the topic with stock franz-go. It must hold each key's latest record, at
// the offset that it was written to, and nothing else.
func (t Topic) Check(ctx context.Context, addr string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DisableClientMetrics(), kgo.ConsumeTopics(t.Name), kgo.FetchMaxBytes(4<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	k := checker{Topic: t, next: make([]int64, t.Partitions)}
	for k.finished < t.Partitions {
		waiting, cancel := context.WithTimeout(ctx, readPatience)
		fetches := client.PollFetches(waiting)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %q, at offsets %v of %d: %w", t.Name, k.next, t.end(), err)
		}
		for r := range fetches.RecordsAll() {
			if err := k.check(r); err != nil {
				return fmt.Errorf("%s-%d: %w", t.Name, r.Partition, err)
			}
		}
	}
	return nil
}

type checker struct {
	Topic
	next     []int64 // By partition: the offset after the last one read.
	finished int     // Partitions.
	want     record
}

func (k *checker) check(r *kgo.Record) error {
	offset := k.next[r.Partition]
	for k.superseded(offset) {
		offset++
	}
	k.fill(&k.want, int(r.Partition), offset)
	switch {
	case r.Offset > offset:
		return fmt.Errorf("the latest value of key %x, at offset %d, is lost", k.want.key, offset)
	case r.Offset < offset || offset >= k.end():
		return fmt.Errorf("offset %d should be gone", r.Offset)
	case !bytes.Equal(r.Key, k.want.key) || !bytes.Equal(r.Value, k.want.value):
		return fmt.Errorf("the record at offset %d has changed", offset)
	}
	if k.next[r.Partition] = offset + 1; offset+1 == k.end() {
		k.finished++
	}
	return nil
}
