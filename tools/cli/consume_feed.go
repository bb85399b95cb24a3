package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/display"
)

const (
	// probeInterval is how often a feed asks what fetches do not tell it: whether
	// the brokers are there, and the topic is as it was.
	probeInterval = time.Second
	// recordsPerPoll bounds what is printed between commits, while a rebalance waits.
	recordsPerPoll = 10_000
)

// A feed prints the records of one topic as they arrive.
type feed struct {
	cmd       *cobra.Command
	cluster   *cluster
	printer   *recordPrinter
	topic     string
	follows   bool        // It goes on past the end, and outwaits a lost broker.
	grows     bool        // It takes in partitions that are added.
	remaining int64       // Records still to print.
	member    *membership // Nil without a group.
	progress  *progress   // Nil unless it saves a topic to a file.

	// mu keeps a group's callbacks out while the feed is not polling.
	mu         sync.Mutex
	partitions int32 // How many the topic has, if the feed grows.
	// cursors holds the partitions that are not finished.
	cursors  map[int32]*cursor
	received time.Time // When records last came.
	probed   time.Time
	lost     bool
}

// A cursor is the offsets still wanted of a partition: from next, and below end.
type cursor struct{ next, end int64 }

func (f *feed) open(spans []span) {
	for _, s := range spans {
		next := max(s.at, s.start)
		if f.follows {
			f.add(s.partition, min(next, s.end), cursor{next, math.MaxInt64})
		} else if next < s.end {
			f.add(s.partition, next, cursor{next, s.end})
		}
	}
}

func (f *feed) add(partition int32, fetchFrom int64, c cursor) {
	f.cursors[partition] = &c
	f.cluster.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{f.topic: {partition: kgo.NewOffset().At(fetchFrom)}})
}

func (f *feed) finish(partition int32) {
	delete(f.cursors, partition)
	f.cluster.client.PauseFetchPartitions(map[string][]int32{f.topic: {partition}})
}

func (f *feed) run(ctx context.Context) error {
	if f.member == nil && len(f.cursors) == 0 {
		return nil
	}
	if f.progress != nil {
		defer f.progress.end()
	}
	for {
		if done, err := f.step(ctx, f.poll(ctx)); done || err != nil {
			return err
		}
	}
}

// step deals with the outcome of one poll.
func (f *feed) step(ctx context.Context, fetches kgo.Fetches) (done bool, err error) {
	defer f.cluster.client.AllowRebalance()
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.print(ctx, fetches); err != nil || f.remaining == 0 {
		return true, err
	}
	if f.progress != nil {
		f.progress.update(time.Now(), f.describeProgress)
	}
	if err := cmp.Or(context.Cause(ctx), f.cluster.gate.rejection()); err != nil {
		return true, err
	}
	if f.follows || f.member != nil || len(f.cursors) > 0 {
		if err := f.checkFetches(fetches); err != nil {
			return true, err
		}
		if err := f.probe(ctx); err != nil {
			return true, err
		}
	}
	atEnd := !f.follows && len(f.cursors) == 0
	if f.member == nil {
		return atEnd, nil
	}
	if err := f.member.keepUp(ctx); err != nil || !atEnd {
		return false, err
	}
	return f.member.complete(ctx)
}

func (f *feed) describeProgress() string {
	var left int64
	for _, c := range f.cursors {
		left += c.end - c.next
	}
	return fmt.Sprintf("%s so far; up to %s to go", display.Size(f.printer.file.taken), counted(min(left, f.remaining), "record"))
}

func (f *feed) poll(ctx context.Context) kgo.Fetches {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	return f.cluster.client.PollRecords(ctx, recordsPerPoll)
}

func (f *feed) print(ctx context.Context, fetches kgo.Fetches) error {
	if fetches.NumRecords() == 0 {
		if readerLeft(os.Stdout) {
			return errOutputClosed
		}
		return nil
	}
	for r := range fetches.RecordsAll() {
		if f.remaining == 0 || ctx.Err() != nil {
			break
		}
		f.take(r)
	}
	err := f.printer.flush()
	f.received = time.Now() // After the flush: a slow reader is not a slow broker.
	return err
}

// take prints r if it is wanted, and moves its cursor past it.
func (f *feed) take(r *kgo.Record) {
	c := f.cursors[r.Partition]
	if c == nil {
		return
	}
	if c.next <= r.Offset && r.Offset < c.end && !r.Attrs.IsControl() {
		f.remaining--
		f.printer.print(r)
	}
	f.advance(r.Partition, r.Offset+1, r.LeaderEpoch)
}

// advance says that a partition has nothing more to print below next.
func (f *feed) advance(partition int32, next int64, leaderEpoch int32) {
	c := f.cursors[partition]
	if next > c.end { // A gap spans the end, and the record beyond it was not printed.
		next, leaderEpoch = c.end, -1
	}
	if f.member != nil {
		f.member.mark(partition, next, leaderEpoch)
	}
	if c.next = max(c.next, next); c.next >= c.end {
		f.finish(partition)
	}
}

// checkFetches returns the first error that the client will not get over.
func (f *feed) checkFetches(fetches kgo.Fetches) error {
	for _, e := range fetches.Errors() {
		if session, ok := errors.AsType[*kgo.ErrGroupSession](e.Err); ok {
			if !passing(session.Err) {
				return groupError(f.member.group, session.Err, "")
			}
		} else if loss, ok := errors.AsType[*kgo.ErrDataLoss](e.Err); ok {
			notef(f.cmd, "%v", loss)
			if c := f.cursors[e.Partition]; c != nil {
				c.next = min(c.next, loss.ResetTo)
			}
		} else if !errors.Is(e.Err, context.DeadlineExceeded) && !kgo.IsRetryableBrokerErr(e.Err) {
			return partitionError(f.topic, e.Partition, e.Err)
		}
	}
	return nil
}
