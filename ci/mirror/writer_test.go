package mirror

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// A ledger holds the records that a site has acknowledged.
type ledger struct {
	mu     sync.Mutex
	topics map[string]map[position]record
}

type position struct {
	partition int32
	offset    int64
}

func (l *ledger) add(r *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topics[r.Topic] == nil {
		l.topics[r.Topic] = map[position]record{}
	}
	l.topics[r.Topic][position{r.Partition, r.Offset}] = recordOf(r)
}

func (l *ledger) at(topic string, partition int32, offset int64) record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.topics[topic][position{partition, offset}]
}

func (l *ledger) all(topic string) []record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.topics[topic]), byPosition)
}

// A crew is the writers at one site.
type crew struct {
	t       *testing.T
	site    *site
	written ledger
	hired   int
	quit    chan struct{}
	busy    sync.WaitGroup
}

func newCrew(s *site) *crew {
	return &crew{t: s.t, site: s, written: ledger{topics: map[string]map[position]record{}}, quit: make(chan struct{})}
}

// A writer is one idempotent producer. No two records of a test have the same value.
type writer struct {
	crew       *crew
	name       string
	topic      string
	partitions int32
	opts       []kgo.Opt
	client     *kgo.Client
	random     *rand.Rand
	serial     int
}

func (c *crew) writer(topic string, partitions int32, opts ...kgo.Opt) *writer {
	c.hired++
	w := &writer{
		crew: c, name: fmt.Sprintf("%s/%s/%d", c.site.seeds[:strings.IndexByte(c.site.seeds, ':')], topic, c.hired), topic: topic, partitions: partitions,
		random: rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(topic)))+uint64(c.hired))),
	}
	w.opts = append([]kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1),
	}, opts...)
	w.client = c.site.connect(w.opts...)
	c.t.Cleanup(func() {
		c.busy.Wait() // The end of the test has stopped them.
		w.client.Close()
	})
	return w
}

// teller is a transactional writer, whose transactions never time out.
func (c *crew) teller(topic string, partitions int32, opts ...kgo.Opt) *writer {
	return c.writer(topic, partitions, append(opts, kgo.TransactionalID(fmt.Sprint(topic, "-", c.hired)), kgo.TransactionTimeout(24*time.Hour))...)
}

// keys is how many there are, which is few enough to give compaction work.
const keys = 150

// next makes a record whose timestamp is out of order. One in ten is a tombstone.
func (w *writer) next() *kgo.Record {
	w.serial++
	id := fmt.Sprint(w.name, "/", w.serial)
	r := &kgo.Record{
		Topic: w.topic, Partition: w.random.Int32N(w.partitions), Key: fmt.Append(nil, "key-", w.random.IntN(keys)),
		Timestamp: time.Now().Add(-time.Duration(w.random.IntN(1e6)) * time.Millisecond),
		Headers:   []kgo.RecordHeader{{Key: "id", Value: []byte(id)}, {Key: "empty"}},
	}
	if w.random.IntN(10) > 0 {
		r.Value = []byte(id + strings.Repeat("€", w.random.IntN(60)))
	}
	return r
}

func (w *writer) send(ctx context.Context, count int) error {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = w.next()
	}
	results := w.client.ProduceSync(ctx, records...)
	for _, result := range results {
		if result.Err == nil {
			w.crew.written.add(result.Record)
		}
	}
	return results.FirstErr()
}

// write sends batches of ten records, one after another.
func (w *writer) write(batches int) {
	w.crew.t.Helper()
	for range batches {
		node.Check(w.crew.t, w.send(node.Context(w.crew.t), 10))
	}
}

// begin opens a transaction, and writes to it.
func (w *writer) begin() {
	w.crew.t.Helper()
	node.Check(w.crew.t, w.client.BeginTransaction())
	w.write(2)
}

func (w *writer) end(outcome kgo.TransactionEndTry) {
	w.crew.t.Helper()
	node.Check(w.crew.t, w.client.EndTransaction(node.Context(w.crew.t), outcome))
}

// someRecords is a step for keep.
func (w *writer) someRecords(ctx context.Context) error { return w.send(ctx, 1+w.random.IntN(12)) }

// someTransaction is a step for keep. It aborts one in three. If a kill leaves the outcome
// in doubt, a new producer settles it, as an application's would.
func (w *writer) someTransaction(ctx context.Context) error {
	outcome := kgo.TransactionEndTry(w.random.IntN(3) > 0)
	err := w.client.BeginTransaction()
	if err == nil {
		err = errors.Join(w.someRecords(ctx), w.someRecords(ctx))
	}
	if err == nil {
		err = w.client.EndTransaction(ctx, outcome)
	}
	for err != nil && ctx.Err() == nil {
		w.client.Close()
		w.client = w.crew.site.connect(w.opts...)
		_, _, err = w.client.ProducerID(ctx)
	}
	return err
}

// keep repeats a step until stop, at a pace that leaves the processors to the brokers.
func (c *crew) keep(step func(context.Context) error) {
	ctx, quit := c.t.Context(), c.quit
	c.busy.Go(func() {
		for pace := time.Tick(40 * time.Millisecond); ; {
			select {
			case <-quit:
				return
			case <-pace:
			}
			if err := c.bounded(ctx, step); err != nil {
				if ctx.Err() == nil {
					c.t.Errorf("a writer failed: %v", err)
				}
				return
			}
		}
	})
}

func (c *crew) bounded(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, node.Patience)
	defer cancel()
	return step(ctx)
}

// stop lets every writer finish its step.
func (c *crew) stop() {
	close(c.quit)
	c.busy.Wait()
}
