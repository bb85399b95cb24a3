package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// probeInterval is how often a feed asks what fetches do not tell it: whether
// the brokers are there, and the topic is as it was.
const probeInterval = time.Second

// A feed prints the records of one topic as they arrive.
type feed struct {
	cmd       *cobra.Command
	cluster   *cluster
	printer   *recordPrinter
	topic     string
	follows   bool  // It goes on past the end, and outwaits a lost broker.
	grows     bool  // It takes in partitions that are added.
	remaining int64 // Records still to print.

	// cursors holds the partitions that are not finished.
	cursors  map[int32]*cursor
	received time.Time // When records last came.
	probed   time.Time
	lost     bool
}

// A cursor is the offsets still wanted of a partition: from next, and below end.
type cursor struct{ next, end int64 }

func (f *feed) open(spans []span) {
	f.cursors = map[int32]*cursor{}
	f.received, f.probed = time.Now(), time.Now()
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
	for len(f.cursors) > 0 && f.remaining > 0 {
		fetches := f.poll(ctx)
		if err := cmp.Or(f.print(fetches), context.Cause(ctx)); err != nil {
			return err
		}
		if len(f.cursors) == 0 || f.remaining == 0 {
			break
		}
		if err := f.checkFetches(fetches); err != nil {
			return err
		}
		if err := f.probe(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) poll(ctx context.Context) kgo.Fetches {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	return f.cluster.client.PollFetches(ctx)
}

func (f *feed) print(fetches kgo.Fetches) error {
	if fetches.NumRecords() == 0 {
		if readerLeft(os.Stdout) {
			return errOutputClosed
		}
		return nil
	}
	for r := range fetches.RecordsAll() {
		if f.remaining > 0 && f.advance(r) {
			f.remaining--
			f.printer.print(r)
		}
	}
	err := f.printer.flush()
	f.received = time.Now() // After the flush: a slow reader is not a slow broker.
	return err
}

// advance moves r's cursor past it, and reports whether r is to be printed.
func (f *feed) advance(r *kgo.Record) bool {
	c := f.cursors[r.Partition]
	if c == nil {
		return false
	}
	wanted := c.next <= r.Offset && r.Offset < c.end && !r.Attrs.IsControl()
	if c.next = max(c.next, r.Offset+1); c.next >= c.end {
		f.finish(r.Partition)
	}
	return wanted
}

// checkFetches returns the first error that the client will not get over.
func (f *feed) checkFetches(fetches kgo.Fetches) error {
	for _, e := range fetches.Errors() {
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](e.Err); ok {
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

func (f *feed) probe(ctx context.Context) error {
	if time.Since(f.probed) < probeInterval {
		return nil
	}
	defer func() { f.probed = time.Now() }()
	if f.follows {
		return f.probeTopic(ctx)
	}
	return f.probeStall(ctx)
}

// probeTopic notices new partitions, a deleted topic and a lost broker.
func (f *feed) probeTopic(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, 2*probeInterval)
	defer cancel()
	count, err := f.cluster.partitionCount(ctx, f.topic, false)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if lost := err != nil; lost != f.lost && parent.Err() == nil {
		if f.lost = lost; lost {
			notef(f.cmd, "lost the broker; still trying")
		} else {
			notef(f.cmd, "the broker is back")
		}
	}
	for partition := int32(len(f.cursors)); f.grows && partition < count; partition++ {
		f.add(partition, 0, cursor{0, math.MaxInt64})
	}
	return nil
}

// probeStall ends the wait for records that were deleted meanwhile, and gives up
// when none has come for the timeout.
func (f *feed) probeStall(parent context.Context) error {
	if time.Since(f.received) < probeInterval {
		return nil
	}
	ctx, cancel := context.WithTimeout(parent, probeInterval)
	defer cancel()
	starts := listingOf(f.cluster.admin.ListStartOffsets(ctx, f.topic))
	for partition, c := range f.cursors {
		var start int64
		err := starts.get(f.topic, partition, &start)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		if err == nil && start >= c.end {
			notef(f.cmd, "partition %d: offsets %d to %d were deleted before they were read", partition, c.next, c.end-1)
			f.finish(partition)
		}
	}
	if len(f.cursors) > 0 && time.Since(f.received) > f.cluster.timeout {
		return fmt.Errorf("stopped short of the end of %s: %w", counted(len(f.cursors), "partition"), f.cluster.silence())
	}
	return nil
}
