package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

const (
	// window is how many records of a partition may await their answer.
	window = 16
	// maxRecords bounds what one run sends to a partition.
	maxRecords = 200_000
)

// A Run is an idempotent producer with acks=all, and a consumer at its heels.
type Run struct {
	t                  *testing.T
	broker             *node.Node
	producer, consumer *kgo.Client
	cancel             context.CancelFunc
	workers            sync.WaitGroup
	acks               atomic.Int64

	mu     sync.Mutex // Guards the fields below, and the accounts' promised and sent.
	ending bool
	err    error
}

// Start begins to write at each partition's end. If the last run was abandoned,
// Verify must have found those ends since.
func (l *Ledger) Start(t *testing.T, n *node.Node) *Run {
	from := map[string]map[int32]kgo.Offset{}
	for name, accounts := range l.topics {
		from[name] = map[int32]kgo.Offset{}
		for _, a := range accounts {
			a.sent, a.runStarts = a.promised, append(a.runStarts, a.promised)
			from[name][a.index] = kgo.NewOffset().At(a.sent)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	r := &Run{t: t, broker: n, cancel: cancel}
	r.producer = n.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.consumer = n.Client(kgo.ConsumePartitions(from))
	for a := range l.accounts {
		r.workers.Go(func() { r.write(ctx, a) })
	}
	r.workers.Go(func() { r.follow(ctx, l) })
	t.Cleanup(r.close)
	return r
}

func (r *Run) write(ctx context.Context, a *account) {
	slots := make(chan struct{}, window)
	for range maxRecords {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		offset := a.sent
		a.sent++
		r.mu.Unlock()
		record := &kgo.Record{Topic: a.Name, Partition: a.index, Value: a.value(offset)}
		r.producer.Produce(context.WithoutCancel(ctx), record, func(record *kgo.Record, err error) {
			r.answered(a, offset, record.Offset, err)
			<-slots
		})
	}
}

func (r *Run) answered(a *account, want, got int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil && got == want:
		a.promised = max(a.promised, got+1)
		r.acks.Add(1)
	case err == nil:
		r.fail(fmt.Errorf("%v: the record sent for offset %d was acknowledged at %d", a, want, got))
	case !r.ending:
		r.fail(fmt.Errorf("%v: producing offset %d: %w", a, want, err))
	}
}

// follow reads what is being written: a record that a consumer saw must stay,
// acknowledged or not. Fetch errors are left to Verify, as the broker may be dying.
func (r *Run) follow(ctx context.Context, l *Ledger) {
	for ctx.Err() == nil {
		for _, record := range r.consumer.PollFetches(ctx).Records() {
			a := l.topics[record.Topic][record.Partition]
			err := a.checkValue(record)
			r.mu.Lock()
			r.fail(err)
			a.promised = max(a.promised, record.Offset+1)
			r.mu.Unlock()
		}
	}
}

func (r *Run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *Run) mustBeSound() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		r.t.Fatal(r.err)
	}
}

// Acks is the number of records acknowledged so far.
func (r *Run) Acks() int64 { return r.acks.Load() }

// AwaitAcks waits until count more records have been acknowledged.
func (r *Run) AwaitAcks(count int64) {
	r.t.Helper()
	goal := r.Acks() + count
	node.Await(r.t, fmt.Sprint(count, " acknowledgements"), func() bool {
		r.mustBeSound()
		if r.broker.Exited() {
			r.t.Fatal("the broker died under load")
		}
		return r.Acks() >= goal
	})
}

// Finish ends the run once all that was sent has been acknowledged.
func (r *Run) Finish() {
	r.t.Helper()
	r.cancel()
	r.workers.Wait()
	if err := r.producer.Flush(node.Context(r.t)); err != nil {
		r.t.Fatalf("waiting for the last acknowledgements: %v", err)
	}
	r.Abandon()
}

// Abandon ends the run at once. The records in flight may be stored or not.
func (r *Run) Abandon() {
	r.t.Helper()
	r.close()
	r.mustBeSound()
}

func (r *Run) close() {
	r.mu.Lock()
	closed := r.ending
	r.ending = true
	r.mu.Unlock()
	if closed {
		return
	}
	r.cancel()
	r.workers.Wait()
	r.consumer.Close()
	r.producer.Close()
	// Closing fails the records in flight; this waits for their callbacks.
	ctx, cancel := context.WithTimeout(context.Background(), node.Patience)
	defer cancel()
	if err := r.producer.Flush(ctx); err != nil {
		r.t.Errorf("closing the producer: %v", err)
	}
}
