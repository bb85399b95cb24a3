package engine

import "millrace/engine/format"

// A scrubCursor is how far a log has been checked. Checkpoints hold it, so a pass goes on
// after a restart. It never passes damage, so that is found again at once.
type scrubCursor struct {
	since int64 // When the last complete pass began, or zero.
	// The pass under way began then, unless that is zero, and covers the segments that start below until.
	began int64
	until Offset

	id, revision int32 // Of a segment. The id is noSegment between two.
	pos          Position
	next         Offset // Where the batches before pos end.
}

const noSegment = -1

func (c *scrubCursor) underWay() bool { return c.began != 0 }

// in allows for a truncation, which leaves a segment its name.
func (c *scrubCursor) in(s *segment) bool {
	return c.id == s.id && c.revision == s.revision && c.pos <= s.size && c.next <= s.next
}

func (l *ledger) beginScrub(nowMillis int64) {
	l.scrubbed = scrubCursor{since: l.scrubbed.since, began: nowMillis, until: l.end, id: noSegment}
}

// segmentToScrub is nil at the end of a pass. It passes over a segment that compaction has
// put under the cursor: that is newly written, and to start again might never end.
func (l *ledger) segmentToScrub() *segment {
	c := &l.scrubbed
	for _, s := range l.segmentsFrom(c.next - 1) {
		switch {
		case s.base >= c.until || s.size == 0:
			return nil
		case c.in(s) || s.base >= c.next:
			return s
		}
	}
	return nil
}

// soundSince is a time since which all of the log has been written or checked.
func (l *ledger) soundSince() int64 { return max(l.scrubbed.since, l.segments[0].created) }

func encodeScrubCursor(w *format.Writer, c *scrubCursor) {
	w.Int64(c.since)
	if w.Int64(c.began); c.underWay() {
		w.Int64(int64(c.until))
		w.Int32(c.id)
		w.Int32(c.revision)
		w.Int64(int64(c.pos))
		w.Int64(int64(c.next))
	}
}

func decodeScrubCursor(r *format.Reader) scrubCursor {
	c := scrubCursor{since: r.Int64(), began: r.Int64()}
	if c.underWay() {
		c.until, c.id, c.revision, c.pos, c.next = Offset(r.Int64()), r.Int32(), r.Int32(), Position(r.Int64()), Offset(r.Int64())
	}
	return c
}
