package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
)

const (
	// A scan starts no more fetches once it has read this much, or for this long.
	scanBytes = 64 << 20
	scanTime  = time.Second
	// fetchBytes bounds a round of fetches, but for one batch from each leader.
	fetchBytes = 4 << 20
	// A partition's share of a fetch starts small, and grows for as long as the scan goes on.
	firstShare = 16 << 10
	maxShare   = 1 << 20
	maxNotes   = 5
)

// A scan reads some partitions in one direction, and merges their records by time. It fetches by
// hand, since a consumer is silent both while a record is on its way and when none is left.
type scan struct {
	viewer    *viewer
	backward  bool
	isolation int8
	// search, if set, picks the records to keep.
	search *search
	// keep is how many records one fetch may leave waiting in a source.
	keep int
	// show is how many bytes of each record are kept.
	show int

	sources  []*source
	checker  batch.Checker
	deadline time.Time
	bytes    int // Fetched and inflated.
	notes    []string
}

// A source is the part of a partition that a scan has yet to show.
type source struct {
	*partition
	// found is what has been read and not yet shown, in the scan's order.
	found []record
	// The offsets from low up to but not including high have not been read.
	low, high int64
	// stride is how far below high a backward scan reads next. Batches can be read only
	// forward, so it must guess how many offsets fit in a fetch.
	stride int64
	share  int32
	err    error
}

func (s *scan) add(p *partition, low, high int64) *source {
	src := &source{partition: p, low: low, high: max(low, high), stride: int64(s.keep), share: firstShare, err: p.unreachable}
	s.sources = append(s.sources, src)
	return src
}

func (src *source) exhausted() bool { return src.low >= src.high }

func (src *source) hungry() bool { return len(src.found) == 0 && !src.exhausted() && src.err == nil }

// rest is the range that a later scan must read to go on from here.
func (s *scan) rest(src *source) (low, high int64) {
	switch {
	case len(src.found) == 0:
		return src.low, src.high
	case s.backward:
		return src.low, int64(src.found[0].Offset) + 1
	default:
		return int64(src.found[0].Offset), src.high
	}
}

// take returns the next records: fewer than limit if there are no more, or the scan is spent.
func (s *scan) take(ctx context.Context, limit int) []record {
	records := []record{}
	for len(records) < limit {
		s.fill(ctx)
		var next *source
		for _, src := range s.sources {
			if len(src.found) > 0 && (next == nil || s.precedes(src.found[0], next.found[0])) {
				next = src
			}
		}
		if next == nil {
			break
		}
		records, next.found = append(records, next.found[0]), next.found[1:]
	}
	return records
}

func (s *scan) precedes(a, b record) bool {
	order := cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), cmp.Compare(a.Partition, b.Partition))
	return (order > 0) == s.backward
}

// fill reads until every source has a record or has none left, or the scan is spent.
func (s *scan) fill(ctx context.Context) {
	if s.deadline.IsZero() {
		s.deadline = time.Now().Add(scanTime)
	}
	for s.bytes < scanBytes && time.Now().Before(s.deadline) && ctx.Err() == nil {
		led := map[int32][]*source{}
		for _, src := range s.sources {
			if src.hungry() {
				led[src.Leader] = append(led[src.Leader], src)
			}
		}
		if len(led) == 0 {
			return
		}
		for _, r := range askEach(nodesOf(led), func(node int32) (*kmsg.FetchResponse, error) {
			return ask[*kmsg.FetchResponse](s.viewer, node, s.request(led[node], fetchBytes/len(led)))
		}) {
			s.receive(led[r.node], r.value, r.err)
		}
	}
}

// from is where the source's next fetch begins.
func (s *scan) from(src *source) int64 {
	if s.backward {
		return max(src.low, src.high-src.stride)
	}
	return src.low
}

func (s *scan) request(sources []*source, maxBytes int) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.IsolationLevel = int32(maxBytes), s.isolation
	for _, src := range sources {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = src.Partition, s.from(src), src.share
		i := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == src.topic.name })
		if i < 0 {
			i, req.Topics = len(req.Topics), append(req.Topics, kmsg.FetchRequestTopic{Topic: src.topic.name, TopicID: src.topic.id})
		}
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, p)
	}
	return req
}

func (s *scan) receive(sources []*source, resp *kmsg.FetchResponse, err error) {
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	for _, src := range sources {
		if src.err = err; err != nil {
			continue
		}
		switch part := partOf(resp, src.partition); {
		case part == nil:
		case part.ErrorCode == kerr.OffsetOutOfRange.Code && part.LogStartOffset > s.from(src):
			src.low = min(part.LogStartOffset, src.high) // Retention has overtaken the scan.
		case part.ErrorCode != 0:
			src.err = kerr.ErrorForCode(part.ErrorCode)
		case s.bytes < scanBytes:
			s.advance(src, part)
		}
	}
}

func partOf(resp *kmsg.FetchResponse, p *partition) *kmsg.FetchResponseTopicPartition {
	for _, t := range resp.Topics {
		if t.TopicID != p.topic.id && t.Topic != p.topic.name {
			continue
		}
		if i := slices.IndexFunc(t.Partitions, func(part kmsg.FetchResponseTopicPartition) bool { return part.Partition == p.Partition }); i >= 0 {
			return &t.Partitions[i]
		}
	}
	return nil
}

// advance moves a source past what a fetch has brought.
func (s *scan) advance(src *source, part *kmsg.FetchResponseTopicPartition) {
	from := s.from(src)
	w := window{scan: s, source: src, low: from, next: from, aborts: newAborts(part.AbortedTransactions)}
	w.read(part.RecordBatches)
	s.bytes += max(w.bytes, len(part.RecordBatches))
	src.share = min(4*src.share, maxShare)
	switch {
	case src.err != nil, w.next == from: // A larger share, or the first place in a request, will bring a batch.
	case !s.backward:
		src.found, src.low = w.found, min(w.next, src.high)
	case w.next < src.high: // The stride was too long to reach the records that come first.
		src.stride = max(1, min(src.high-w.next, w.next-from))
	default:
		slices.Reverse(w.found)
		if w.bytes < int(src.share)/4 {
			src.stride = min(3*(src.high-w.low), 1<<60)
		}
		src.found, src.high = w.found, w.low
	}
}

func (s *scan) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(s.notes) < maxNotes && !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

// inTurn runs work once fewer than maxScans others are running.
func (c *Console) inTurn(ctx context.Context, work func()) error {
	select {
	case c.scans <- struct{}{}:
		defer func() { <-c.scans }()
		work()
		return nil
	case <-ctx.Done():
		return errCrowded
	}
}
