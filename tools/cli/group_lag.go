package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/tools/lag"
)

type partitionLag = lag.Partition

// partitionsOf lists, in order, the partitions that are assigned or have a commit.
func partitionsOf(g group, commits kadm.Offsets) []*partitionLag {
	set := lag.Set{}
	commits.Each(func(o kadm.Offset) { set.At(o.Topic, o.Partition).Committed = &o.At })
	for _, m := range g.Members {
		for topic, partitions := range m.Assignment {
			for _, partition := range partitions {
				set.At(topic, partition).Member = &m.ID
			}
		}
	}
	return set.Sorted()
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
		} else if from := p.Place(start, end); from < end {
			behind[p] = &peek{partitionKey: partitionKey{p.Topic, p.Partition}, from: from, end: end}
		}
	}
	c.peekAll(ctx, slices.Collect(maps.Values(behind)))
	now := time.Now()
	for p, first := range behind {
		if first.err != nil {
			p.LagSeconds, p.Error = nil, briefly(first.err)
		} else {
			p.Age(first.from, first.stamp, now)
		}
	}
}

// listBriefly keeps a leader that does not answer from using up the others' time.
func (c *cluster) listBriefly(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) listing {
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	return listingOf(list(ctx, topics...))
}
