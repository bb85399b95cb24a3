package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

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
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		return err
	}
	if lost := err != nil; lost != f.lost && parent.Err() == nil {
		if f.lost = lost; lost {
			notef(f.cmd, "lost the broker; still trying")
		} else {
			notef(f.cmd, "the broker is back")
		}
	}
	for ; f.grows && f.partitions < count; f.partitions++ {
		if f.member == nil {
			f.add(f.partitions, 0, cursor{0, math.MaxInt64})
		} else {
			f.cluster.client.ForceMetadataRefresh() // It rejoins once it sees the partition.
		}
	}
	return nil
}

// probeStall ends the wait for records that were deleted meanwhile, compacted
// away or aborted, and gives up when none has come for the timeout.
func (f *feed) probeStall(parent context.Context) error {
	if len(f.cursors) == 0 || time.Since(f.received) < fetchWait {
		return nil
	}
	ctx, cancel := context.WithTimeout(parent, max(probeInterval, f.cluster.timeout-time.Since(f.received)))
	defer cancel()
	starts := f.cluster.listBriefly(ctx, f.cluster.admin.ListStartOffsets, []string{f.topic})
	var peeks []*peek
	for partition, c := range f.cursors {
		var start int64
		switch err := starts.get(f.topic, partition, &start); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return err
		case err != nil:
		case start >= c.end:
			notef(f.cmd, "partition %d: offsets %d to %d were deleted before they were read", partition, c.next, c.end-1)
			f.advance(partition, c.end, -1)
		default:
			peeks = append(peeks, &peek{partitionKey: partitionKey{f.topic, partition}, from: max(c.next, start), end: c.end})
		}
	}
	f.cluster.peekAll(ctx, peeks)
	for _, p := range peeks {
		if p.from >= p.end {
			f.advance(p.partition, p.end, -1)
		}
	}
	if len(f.cursors) > 0 && time.Since(f.received) > f.cluster.timeout {
		return fmt.Errorf("stopped short of the end of %s: %w", counted(len(f.cursors), "partition"), f.cluster.silence())
	}
	return nil
}
