package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

const (
	// The resident's topics have one partition each. Retention trims the first, and compaction the second.
	events, table = "resident.events", "resident.table"

	recordInterval = 20 * time.Millisecond
	recordBytes    = 1 << 10
	tableKeys      = 500
	// retainedEvents last longer than any fault holds up a consumer or the mirror.
	retainedEvents = 4000
)

// A resident is a tenant whose topics, producer and group last the whole run, so that only
// retention and compaction keep its disk use level. It needs no history: its nth record to
// a topic belongs at offset n, and follows from n.
type resident struct {
	t        *testing.T
	cluster  *node.Cluster
	producer *kgo.Client
	sent     int64        // To each topic.
	read     atomic.Int64 // Of the events.
	failure  sync.Once
}

func startResident(t *testing.T, c *node.Cluster) *resident {
	c.Members[0].CreateTopic(events, 1, "segment.ms=5000", fmt.Sprint("retention.bytes=", retainedEvents*recordBytes))
	c.Members[0].CreateTopic(table, 1, "segment.ms=5000", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0.1")
	r := &resident{t: t, cluster: c, producer: c.Client(kgo.MetadataMinAge(time.Second))}
	var reading sync.WaitGroup
	reading.Go(r.consume)
	t.Cleanup(reading.Wait)
	t.Cleanup(r.producer.Close)
	return r
}

func recordAt(topic string, offset int64) *kgo.Record {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(offset, topic))
	value := make([]byte, recordBytes)
	_, _ = rand.NewChaCha8(seed).Read(value) // It never fails.
	return &kgo.Record{Topic: topic, Key: strconv.AppendInt(nil, offset%tableKeys, 10), Value: value}
}

func misplaced(got *kgo.Record) error {
	if want := recordAt(got.Topic, got.Offset); !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
		return fmt.Errorf("offset %d of %s holds another record, with the key %q", got.Offset, got.Topic, got.Key)
	}
	return nil
}

// fail reports only the first error, since every later record would repeat it.
func (r *resident) fail(err error) {
	if err != nil {
		r.failure.Do(func() { r.t.Errorf("at %s, the resident: %v", time.Now().Format(time.TimeOnly), err) })
	}
}

// write goes on until stop, which waits for the last acknowledgement.
func (r *resident) write(ctx context.Context) (stop func()) {
	writingCtx, cancel := context.WithCancel(ctx)
	var writing sync.WaitGroup
	writing.Go(func() { every(writingCtx, recordInterval, r.send) })
	return func() {
		cancel()
		writing.Wait()
		node.Check(r.t, r.producer.Flush(node.Context(r.t)))
	}
}

func (r *resident) send() {
	for _, topic := range []string{events, table} {
		r.producer.Produce(context.Background(), recordAt(topic, r.sent), func(acked *kgo.Record, err error) {
			if err == nil {
				r.fail(misplaced(acked))
			} else if r.t.Context().Err() == nil {
				r.fail(err)
			}
		})
	}
	r.sent++
}

// consume may be sent back to its commit, but never ahead.
func (r *resident) consume() {
	client := r.cluster.Client(kgo.ConsumeTopics(events), kgo.ConsumerGroup("resident.readers"), kgo.ServerSideBalancer(), kgo.MetadataMinAge(time.Second))
	defer client.Close()
	for r.t.Context().Err() == nil {
		for record := range client.PollFetches(r.t.Context()).RecordsAll() {
			r.fail(misplaced(record))
			if next := r.read.Load(); record.Offset > next {
				r.fail(fmt.Errorf("its group got offset %d in place of %d", record.Offset, next))
			}
			r.read.Store(max(r.read.Load(), record.Offset+1))
		}
	}
}

// audit wants every event read, and all that may not yet be dropped in the cluster and in its copy.
func (r *resident) audit(standby *node.Cluster) {
	r.t.Helper()
	node.Await(r.t, "the resident's group to reach the end", func() bool { return r.read.Load() == r.sent })
	for name, c := range map[string]*node.Cluster{"the cluster": r.cluster, "the standby": standby} {
		// Retention counts batches' headers too.
		if err := errors.Join(r.holdsLast(c, events, retainedEvents*3/4), r.holdsLast(c, table, tableKeys)); err != nil {
			r.t.Fatalf("%s: %v", name, err)
		}
	}
}

// holdsLast reads a whole topic, which must have the last count records that were sent.
func (r *resident) holdsLast(c *node.Cluster, topic string, count int64) error {
	client := c.Client(kgo.ConsumeTopics(topic), kgo.MetadataMinAge(time.Second))
	defer client.Close()
	ctx := node.Context(r.t)
	for next := max(0, r.sent-count); next < r.sent; {
		if ctx.Err() != nil {
			return fmt.Errorf("%s ends before offset %d of %d", topic, next, r.sent)
		}
		for record := range client.PollFetches(ctx).RecordsAll() {
			if err := misplaced(record); err != nil {
				return err
			}
			if record.Offset > next {
				return fmt.Errorf("%s has lost offset %d of %d", topic, next, r.sent)
			}
			next = max(next, record.Offset+1)
		}
	}
	return nil
}
