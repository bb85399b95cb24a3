package console

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What ListOffsets takes in place of a time.
const (
	logEnd   = -1
	logStart = -2
)

// Isolation levels.
const (
	readUncommitted = 0
	readCommitted   = 1
)

// maxRateSpan is the longest time over which a rate still counts as current.
const maxRateSpan = 20 * time.Second

// A listing has an offset, or the reason for none, for each partition that was asked about.
type listing map[place]listed

type listed struct {
	offset int64
	err    error
}

// listOffsets takes partitions that are sorted by topic, and sends one request to each leader.
func (v *viewer) listOffsets(partitions []*partition, timestamp int64, isolation int8) listing {
	found, led := make(listing, len(partitions)), map[int32][]*partition{}
	for _, p := range partitions {
		if p.unreachable == nil {
			led[p.Leader] = append(led[p.Leader], p)
		}
		found[p.place()] = listed{err: cmp.Or(p.unreachable, errNoLeader)}
	}
	for _, r := range askEach(nodesOf(led), func(node int32) (*kmsg.ListOffsetsResponse, error) {
		return ask[*kmsg.ListOffsetsResponse](v, node, listOffsetsRequest(led[node], timestamp, isolation))
	}) {
		if r.err != nil {
			for _, p := range led[r.node] {
				found[p.place()] = listed{err: r.err}
			}
			continue
		}
		for _, t := range r.value.Topics {
			for _, p := range t.Partitions {
				found[place{t.Topic, p.Partition}] = listed{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	return found
}

func listOffsetsRequest(partitions []*partition, timestamp int64, isolation int8) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = isolation
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic.name})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.Partition, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	return req
}

// extents says where every partition of a layout starts and ends.
type extents struct {
	*layout
	starts, ends listing
	at           time.Time
	// rates is the offsets a second by which each topic grew since the extents before. It
	// lacks the topics of which that is unknown.
	rates map[string]float64
}

func (v *viewer) loadExtents(previous *extents) (*extents, error) {
	l, err := v.layout.get()
	if err != nil {
		return nil, err
	}
	all := l.partitions()
	e := &extents{layout: l, starts: v.listOffsets(all, logStart, readUncommitted), rates: map[string]float64{}}
	e.at = time.Now()
	e.ends = v.listOffsets(all, logEnd, readUncommitted)
	if previous == nil || e.at.Sub(previous.at) > maxRateSpan {
		return e, nil
	}
	for at, end := range e.ends {
		if before, ok := previous.ends[at]; ok && before.err == nil && end.err == nil {
			e.rates[at.topic] += float64(max(0, end.offset-before.offset)) / e.at.Sub(previous.at).Seconds()
		}
	}
	return e, nil
}

func (e *extents) of(p *partition) (start, end int64, err error) {
	return between(e.starts, e.ends, p.place())
}

func between(starts, ends listing, at place) (start, end int64, err error) {
	if _, ok := ends[at]; !ok {
		return 0, 0, kerr.UnknownTopicOrPartition
	}
	return starts[at].offset, ends[at].offset, cmp.Or(starts[at].err, ends[at].err)
}

func (e *extents) rate(t *topic) *float64 {
	if rate, ok := e.rates[t.name]; ok {
		return &rate
	}
	return nil
}
