package engine

import (
	"sort"

	"millrace/engine/batch"
	"millrace/engine/index"
)

type (
	// Offset counts records from the start of a partition.
	Offset = batch.Offset
	// Position counts bytes from the start of a segment.
	Position = index.Position
)

// A ledger is all that is known about a log besides its bytes. It does no IO.
// Live appends and recovery change it through the same method, record, and a
// checkpoint is a copy of it.
type ledger struct {
	id      LogID
	topic   string
	deleted bool

	start, end Offset // The log holds the offsets in [start, end).
	// promised is nonzero only for a log that recovery found damaged. It is the
	// durable end that a journal, since retired, vouched for.
	promised Offset
	// committed is the last high watermark that the log was told of.
	committed Offset
	// Below compacted, no key is there twice. horizon is when the first tombstone there expires.
	// overdue is the offset after the first that has expired but was not settled, or zero.
	compacted, overdue Offset
	horizon            int64
	// rewound is the leader epoch of the last rewind that the log has obeyed, or zero.
	rewound batch.Epoch

	segments    []*segment // Oldest first. A log that holds nothing may have none.
	nextSegment int32      // The id of the next segment; lower ids are never used again.
	epochs      epochHistory
	producers   producerTable
	abortsEnd   Offset // No abort marker is at or above it.
	scrubbed    scrubCursor
}

// active is the newest segment, or nil.
func (l *ledger) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// newSegment describes the segment that would come next.
func (l *ledger) newSegment() *segment {
	return &segment{id: l.nextSegment, base: l.end, next: l.end, maxTimestamp: noTimestamp}
}

// push makes s the active segment.
func (l *ledger) push(s *segment) {
	if old := l.active(); old != nil {
		old.sealed, old.recent = true, nil
	}
	l.segments = append(l.segments, s)
	l.nextSegment = s.id + 1
}

// record notes that b, which has its offsets, now ends the active segment.
func (l *ledger) record(b batch.Batch, nowMillis int64) {
	l.active().record(b, nowMillis)
	l.epochs.record(b)
	if b.Control() {
		l.recordMarker(b, nowMillis)
	} else {
		l.producers.record(b, nowMillis)
	}
	l.end = b.NextOffset()
	if b.Count() == 0 { // SkipEmpty counts on an empty batch being the last of its segment.
		l.active().sealed = true
	}
}

// segmentsFrom returns the segments that hold offsets at or above from.
func (l *ledger) segmentsFrom(from Offset) []*segment {
	return l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next > from }):]
}

// holds reports whether s, which is not empty, has been neither dropped nor replaced.
func (l *ledger) holds(s *segment) bool {
	rest := l.segmentsFrom(s.base)
	return len(rest) > 0 && rest[0] == s
}

func (l *ledger) size() (bytes int64) {
	for _, s := range l.segments {
		bytes += int64(s.size)
	}
	return bytes
}
