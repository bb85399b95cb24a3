package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A partitionLag is how far a group is behind in one partition. Nil is unknown.
type partitionLag struct {
	Topic      string  `json:"topic"`
	Partition  int32   `json:"partition"`
	Committed  *int64  `json:"committed_offset"`
	Start      *int64  `json:"start_offset"`
	End        *int64  `json:"end_offset"`
	Lag        *int64  `json:"lag"`
	LagSeconds *int64  `json:"lag_seconds"`
	Member     *string `json:"member"`
	Note       string  `json:"note,omitempty"`
	Error      string  `json:"error,omitempty"`
}

// partitionsOf lists, in order, the partitions that are assigned or have a commit.
func partitionsOf(g group, commits kadm.Offsets) []*partitionLag {
	byKey := map[partitionKey]*partitionLag{}
	commits.Each(func(o kadm.Offset) {
		byKey[partitionKey{o.Topic, o.Partition}] = &partitionLag{Topic: o.Topic, Partition: o.Partition, Committed: &o.At}
	})
	for _, m := range g.Members {
		for topic, partitions := range m.Assignment {
			for _, partition := range partitions {
				key := partitionKey{topic, partition}
				byKey[key] = cmp.Or(byKey[key], &partitionLag{Topic: topic, Partition: partition})
				byKey[key].Member = &m.ID
			}
		}
	}
	lags := slices.AppendSeq([]*partitionLag{}, maps.Values(byKey))
	slices.SortFunc(lags, func(a, b *partitionLag) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return lags
}

// measureLag notes a partition that cannot be read, and measures the rest.
func (c *cluster) measureLag(ctx context.Context, lags []*partitionLag) {
	var topics []string
	for _, p := range lags {
		topics = append(topics, p.Topic)
	}
	if topics = slices.Compact(topics); len(topics) == 0 {
		return // To the client, none means all.
	}
	starts := c.listBriefly(ctx, c.admin.ListStartOffsets, topics)
	ends := c.listBriefly(ctx, c.admin.ListEndOffsets, topics)
	behind := map[*partitionLag]*peek{}
	for _, p := range lags {
		var start, end int64
		if err := cmp.Or(starts.get(p.Topic, p.Partition, &start), ends.get(p.Topic, p.Partition, &end)); err != nil {
			p.Error = briefly(err)
		} else if from := p.place(start, end); from < end {
			behind[p] = &peek{partitionKey: partitionKey{p.Topic, p.Partition}, from: from, end: end}
		}
	}
	c.peekAll(ctx, slices.Collect(maps.Values(behind)))
	now := time.Now()
	for p, first := range behind {
		p.age(first, now)
	}
}

// listBriefly keeps a leader that does not answer from using up the others' time.
func (c *cluster) listBriefly(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) listing {
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	return listingOf(list(ctx, topics...))
}

// place counts the lag by offsets alone, and returns the first unread one.
func (p *partitionLag) place(start, end int64) int64 {
	from := start
	switch {
	case p.Committed == nil:
		p.Note = "no commit; counted from the start"
	case *p.Committed < start:
		p.Note = fmt.Sprintf("offsets below %d were deleted unread", start)
	case *p.Committed > end:
		from, p.Note = end, "the commit is past the end"
	default:
		from = *p.Committed
	}
	p.Start, p.End, p.Lag, p.LagSeconds = &start, &end, new(end-from), new(int64)
	return from
}

// age completes the lag from the first unread record. The offsets before it were
// compacted away or are transactions' markers, and so are no lag.
func (p *partitionLag) age(first *peek, now time.Time) {
	if first.err != nil {
		p.LagSeconds, p.Error = nil, briefly(first.err)
		return
	}
	*p.Lag = first.end - first.from
	switch {
	case !first.found:
	case first.stamp.UnixMilli() < 0: // The record has no timestamp.
		p.LagSeconds = nil
	default:
		*p.LagSeconds = max(0, now.UnixMilli()-first.stamp.UnixMilli()) / 1000
	}
}
