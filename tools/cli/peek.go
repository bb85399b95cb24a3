package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/recordjson"
)

const (
	// peekResponseBytes bounds a response, which its partitions share equally.
	peekResponseBytes = 32 << 20
	// firstPeekBytes is a partition's first share. It grows until a batch fits.
	firstPeekBytes = 32 << 10
)

var errNoRecords = errors.New("the broker sent no records")

type partitionKey struct {
	topic     string
	partition int32
}

// A peek looks for a partition's first record at or after from, and below end.
// A consumer cannot do that: it is silent both while a record is on its way and
// when compaction or an abort has left none.
type peek struct {
	partitionKey
	// from moves up to the record, or to end if there is none.
	from, end int64
	found     bool
	stamp     time.Time
	err       error
}

func isolation(committedOnly bool) kgo.IsolationLevel {
	if committedOnly {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

func (p *peek) settled() bool { return p.found || p.from >= p.end || p.err != nil }

// peekAll settles every peek. It asks the leaders side by side, each for many
// partitions at a time.
func (c *cluster) peekAll(ctx context.Context, peeks []*peek) {
	var wanted kadm.TopicsSet
	for _, p := range peeks {
		wanted.Add(p.topic, p.partition)
	}
	if len(wanted) == 0 {
		return
	}
	topics, err := c.admin.ListTopicsWithInternal(ctx, wanted.Topics()...)
	byLeader := map[int32][]*peek{}
	for _, p := range peeks {
		if detail, ok := topics[p.topic].Partitions[p.partition]; ok && detail.Leader >= 0 {
			byLeader[detail.Leader] = append(byLeader[detail.Leader], p)
		} else {
			p.err = cmp.Or(err, topics[p.topic].Err, error(kerr.LeaderNotAvailable))
		}
	}
	var leaders sync.WaitGroup
	for id, led := range byLeader {
		leaders.Go(func() {
			peeker{c.client.Broker(int(id)), topics, kgo.DefaultDecompressor(), c.committedOnly}.settle(ctx, led)
		})
	}
	leaders.Wait()
}

// A peeker fetches from one leader.
type peeker struct {
	leader        *kgo.Broker
	topics        kadm.TopicDetails
	decompressor  kgo.Decompressor
	committedOnly bool
}

func (k peeker) settle(ctx context.Context, peeks []*peek) {
	slices.SortFunc(peeks, func(a, b *peek) int { return cmp.Compare(a.topic, b.topic) })
	for share := firstPeekBytes; len(peeks) > 0; share = min(4*share, peekResponseBytes) {
		for some := range slices.Chunk(peeks, peekResponseBytes/share) {
			from := some[0].from
			err := k.fetch(ctx, some, int32(share))
			if share == peekResponseBytes && some[0].from == from {
				err = cmp.Or(err, errNoRecords) // Alone in a request, it would get a batch of any size.
			}
			for _, p := range some {
				if !p.settled() {
					p.err = err
				}
			}
		}
		peeks = slices.DeleteFunc(peeks, (*peek).settled)
	}
}

func (k peeker) fetch(ctx context.Context, peeks []*peek, share int32) error {
	req := kmsg.NewPtrFetchRequest()
	if req.MaxBytes = peekResponseBytes; k.committedOnly {
		req.IsolationLevel = 1
	}
	asked, names := map[partitionKey]*peek{}, map[kadm.TopicID]string{}
	for i, p := range peeks {
		if id := k.topics[p.topic].ID; i == 0 || p.topic != peeks[i-1].topic {
			req.Topics, names[id] = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: id}), p.topic
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.partition, p.from, share
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions, asked[p.partitionKey] = append(topic.Partitions, part), p
	}
	resp, err := req.RequestWith(ctx, k.leader)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, part := range t.Partitions {
			if p := asked[partitionKey{cmp.Or(t.Topic, names[t.TopicID]), part.Partition}]; p != nil {
				p.take(&part, k)
			}
		}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (p *peek) take(part *kmsg.FetchResponseTopicPartition, k peeker) {
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: p.from, IsolationLevel: isolation(k.committedOnly)}, part, k.decompressor, nil)
	switch {
	case len(fetched.Records) > 0:
		first := fetched.Records[0]
		p.from, p.found, p.stamp = min(first.Offset, p.end), first.Offset < p.end, recordjson.Time(first)
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange) && fetched.LogStartOffset > p.from:
		p.from = min(fetched.LogStartOffset, p.end)
	default:
		p.from, p.err = min(next, p.end), fetched.Err
	}
}
