// Package lag says how far a group is behind, so that the command line and the console agree.
// It asks no broker: callers bring the offsets, and the first unread record.
package lag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Partition is how far a group is behind in one partition. Nil is unknown.
type Partition struct {
	Topic      string  `json:"topic"`
	Partition  int32   `json:"partition"`
	Committed  *int64  `json:"committed_offset"`
	Start      *int64  `json:"start_offset"`
	End        *int64  `json:"end_offset"`
	Lag        *int64  `json:"lag_records"`
	LagSeconds *int64  `json:"lag_seconds"`
	Member     *string `json:"member"`
	Note       string  `json:"note,omitempty"`
	Error      string  `json:"error,omitempty"`
}

// A Set gathers the partitions that a group is assigned or has a commit for.
type Set map[key]*Partition

type key struct {
	topic     string
	partition int32
}

// At returns a partition, which it adds if need be.
func (s Set) At(topic string, partition int32) *Partition {
	k := key{topic, partition}
	if s[k] == nil {
		s[k] = &Partition{Topic: topic, Partition: partition}
	}
	return s[k]
}

// Sorted lists the partitions by topic and number. It is never nil.
func (s Set) Sorted() []*Partition {
	lags := slices.AppendSeq([]*Partition{}, maps.Values(s))
	slices.SortFunc(lags, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return lags
}

// Place counts the lag by offsets alone, and returns the first unread one.
func (p *Partition) Place(start, end int64) int64 {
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

// Age completes a placed lag from the first unread record, whose offset is End if there is
// none. The offsets before it were compacted away or are transactions' markers, and so are no lag.
func (p *Partition) Age(offset int64, stamp, now time.Time) {
	p.Lag, p.LagSeconds = new(*p.End-offset), new(int64)
	switch {
	case *p.Lag == 0:
	case stamp.UnixMilli() < 0: // The record has no timestamp.
		p.LagSeconds = nil
	default:
		*p.LagSeconds = max(0, now.UnixMilli()-stamp.UnixMilli()) / 1000
	}
}
