package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Small records take ten times their size once decoded, so fetches are small.
	maxFetchBytes     = 512 << 10
	minPartitionBytes = 128 << 10

	fetchWait = 100 * time.Millisecond
	// briefWait is for a fetch that leaves out a partition, which must not wait long for the next.
	briefWait = 5 * time.Millisecond
)

// A cursor is a position in an input or a changelog.
type cursor struct {
	topic     *topic
	partition int32
	next      int64 // Past every record, marker and aborted batch that was fetched.
	served    int64 // The number of the last fetch that moved it.
	resting   bool  // Its last fetch failed.

	job *job // Nil once the job has let go of it.
}

func (c *cursor) id() partitionID { return partitionID{c.topic.name, c.partition} }

// A fetch is one request to one broker, and then its answer.
type fetch struct {
	broker int32
	wait   time.Duration
	reads  []read
}

// A read is one partition of a fetch.
type read struct {
	cursor      *cursor // Of which the fetching goroutine reads only the topic and partition.
	leaderEpoch int32
	from        int64

	records      []*kgo.Record
	next, stable int64 // An open transaction begins at stable, and is not lag.
	err          error
}

// A fetcher reads committed records on demand, with one request at a time to each broker.
// franz-go's consumer does not tell how far it has read past markers and aborted or
// compacted batches, on which the end of a restore and the choice among inputs depend.
type fetcher struct {
	client  *kgo.Client
	watch   *watch
	decoder kgo.Decompressor
	busy    map[int32]bool
	done    chan *fetch
	count   int64
}

func newFetcher(client *kgo.Client, w *watch) *fetcher {
	return &fetcher{client: client, watch: w, decoder: kgo.DefaultDecompressor(), busy: map[int32]bool{}, done: make(chan *fetch)}
}

// start sends a fetch to each idle broker that leads a wanted cursor. Whoever takes it from done calls finish.
func (f *fetcher) start(ctx context.Context, wg *sync.WaitGroup, cursors []*cursor, wanted func(*cursor) bool) {
	leaders := f.watch.leaders()
	fetches := map[int32]*fetch{}
	for _, c := range cursors {
		leader, ok := leaders[c.id()]
		if !ok {
			f.watch.refresh()
		}
		if !ok || f.busy[leader.broker] || c.resting {
			continue
		}
		if fetches[leader.broker] == nil {
			fetches[leader.broker] = &fetch{broker: leader.broker, wait: fetchWait}
		}
		if next := fetches[leader.broker]; wanted(c) {
			next.reads = append(next.reads, read{cursor: c, leaderEpoch: leader.epoch, from: c.next, err: errUnanswered})
		} else {
			next.wait = briefWait
		}
	}
	for broker, next := range fetches {
		if len(next.reads) > 0 {
			// A broker fills its answer in the order asked, and exceeds the limits only for the first that has records.
			slices.SortFunc(next.reads, func(a, b read) int { return cmp.Compare(a.cursor.served, b.cursor.served) })
			f.busy[broker] = true
			wg.Go(func() {
				f.run(ctx, next)
				send(ctx, f.done, next)
			})
		}
	}
}

// finish moves the cursors of a fetch, and removes the reads that are out of date:
// a partition's new leader is asked without waiting for the old one's answer.
func (f *fetcher) finish(done *fetch) {
	delete(f.busy, done.broker)
	done.reads = slices.DeleteFunc(done.reads, func(r read) bool { return r.cursor.job == nil || r.cursor.next != r.from })
	f.count++
	for _, r := range done.reads {
		if r.err != nil {
			r.cursor.resting = true
			f.watch.refresh()
		} else if r.next > r.from {
			r.cursor.next, r.cursor.served = r.next, f.count
		}
	}
}

var errUnanswered = errors.New("the broker did not answer for the partition")

func (f *fetcher) run(ctx context.Context, next *fetch) {
	resp, err := next.request().RequestWith(ctx, f.client.Broker(int(next.broker)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		for i := range next.reads {
			next.reads[i].err = err
		}
		return
	}
	type key struct {
		name      string
		id        [16]byte
		partition int32
	}
	reads := make(map[key]*read, len(next.reads))
	for i := range next.reads {
		c := next.reads[i].cursor
		if resp.Version >= 13 {
			reads[key{id: c.topic.id, partition: c.partition}] = &next.reads[i]
		} else {
			reads[key{name: c.topic.name, partition: c.partition}] = &next.reads[i]
		}
	}
	for _, t := range resp.Topics {
		for i, p := range t.Partitions {
			if r := reads[key{t.Topic, t.TopicID, p.Partition}]; r != nil {
				r.decode(&t.Partitions[i], f.decoder)
			}
		}
	}
}

func (f *fetch) request() *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(f.wait.Milliseconds()), 1, maxFetchBytes
	req.IsolationLevel, req.SessionEpoch = 1, -1
	each := int32(max(minPartitionBytes, maxFetchBytes/len(f.reads)))
	for i, r := range f.reads {
		if t := r.cursor.topic; i == 0 || t != f.reads[i-1].cursor.topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = r.cursor.partition, r.leaderEpoch, r.from, each
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, p)
	}
	return req
}

// An unreadable is a batch that arrived but does not decode.
type unreadable struct{ error }

func (r *read) decode(p *kmsg.FetchResponseTopicPartition, decoder kgo.Decompressor) {
	if r.err = kerr.ErrorForCode(p.ErrorCode); r.err != nil {
		return
	}
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: r.cursor.topic.name, Partition: p.Partition, Offset: r.from, IsolationLevel: kgo.ReadCommitted(),
	}, p, decoder, nil)
	if decoded.Err != nil {
		r.err = unreadable{decoded.Err}
	}
	r.records, r.next, r.stable = decoded.Records, next, p.LastStableOffset
}

// verdict says what a failed read means: nil if it is to be tried again.
func (r *read) verdict() error {
	doing := fmt.Sprintf("reading %v from offset %d", r.cursor.id(), r.from)
	if _, ok := errors.AsType[unreadable](r.err); ok {
		return fmt.Errorf("%s: %w", doing, r.err)
	}
	// An offset out of range is a doubt, as the task's next owner may have trimmed the topic. If not, locate says so.
	if err := failed(doing, r.err); !isDoubt(err) || errors.Is(err, kerr.OffsetOutOfRange) {
		return err
	}
	return nil
}
