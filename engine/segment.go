package engine

import (
	"path/filepath"

	"millrace/engine/batch"
	"millrace/engine/index"
	"millrace/netio"
)

const noTimestamp = -1

// maxRecent bounds the batches whose places a log remembers, so that a consumer
// near its end is served without a seek. At the bound the older half is dropped.
const maxRecent = 128

// A segment is one file of a log: batches, exactly as they go on the wire.
type segment struct {
	id         int32
	revision   int32    // Zero unless compaction wrote the segment.
	base, next Offset   // It holds the offsets in [base, next).
	size       Position // Counts batches that are still on their way to the file.
	// gaps is set once a batch has not started where the one before it ended. Until then
	// that is a check on base offsets, which the CRC omits.
	gaps bool
	// surplus says that the file may go on past size, with batches that a truncation dropped.
	surplus bool

	// filled is next, unless the last batch is empty: then it is where the one before ends.
	filled           Offset
	maxTimestamp     int64
	created, touched int64 // When the first and the last batch were appended.

	saved       int           // The number of entries in the index file.
	unsaved     []index.Entry // The entries after those; the next checkpoint writes them.
	lastIndexed Position
	recent      []index.Entry // Every one of the latest batches.

	// lookback is how far below base a transaction began that was open at one of the segment's markers.
	lookback Offset
	aborts   abortIndex

	sealed    bool // It takes no more batches.
	finished  bool // It is sealed, its index is synced and its spare space is freed.
	allocated Position
	lent      Position     // The end of the furthest Range in this run.
	file      *segmentFile // Nil while it is closed.
	remnant   *segment     // What a truncation has left of it, in the same file.
}

func (s *segment) record(b batch.Batch, nowMillis int64) {
	e := index.Entry{
		Base: s.next, Next: b.NextOffset(),
		Start: s.size, End: s.size + Position(b.Size()),
		Earlier: s.maxTimestamp,
	}
	if index.Due(e.Start, s.lastIndexed) {
		s.unsaved, s.lastIndexed = append(s.unsaved, e), e.Start
	}
	if len(s.recent) == maxRecent {
		s.recent = append(s.recent[:0], s.recent[maxRecent/2:]...)
	}
	s.recent = append(s.recent, e)

	if s.size == 0 {
		s.created = nowMillis
	}
	s.gaps = s.gaps || b.BaseOffset() != s.next
	s.next, s.size, s.touched = e.Next, e.End, nowMillis
	if b.Count() > 0 {
		s.filled, s.maxTimestamp = e.Next, max(s.maxTimestamp, b.MaxTimestamp())
	}
}

// full reports whether a batch of that size belongs in a new segment.
func (s *segment) full(size int, p *Policy, nowMillis int64) bool {
	return s.size > 0 && (int64(s.size)+int64(size) > p.SegmentBytes || nowMillis-s.created >= p.SegmentMillis)
}

// recordless reports whether s is just one empty batch, whose age says nothing of the records after it.
func (s *segment) recordless() bool { return s.size == batch.HeaderSize }

// newest is the time by which retention judges s.
func (s *segment) newest() int64 {
	if s.maxTimestamp < 0 {
		return s.touched
	}
	return s.maxTimestamp
}

// stem is the path of s in a log's directory, without a suffix.
func (s *segment) stem(dir string) string { return filepath.Join(dir, s.name().String()) }

func (s *segment) name() segmentName { return segmentName{s.base, s.id, s.revision} }

// scanner is ready to read all of s, once it is given the open file.
func (s *segment) scanner(dir string) scanner {
	return scanner{path: s.stem(dir) + segmentSuffix, size: s.size, next: s.base, limit: s.next, gaps: s.gaps}
}

// writtenScanner stops before the batches that are still only in the tail.
func (s *segment) writtenScanner(dir string) scanner {
	scan := s.scanner(dir)
	if s.file != nil {
		scan.size = s.file.written
	}
	return scan
}

// checkSize reports a segment's file that is too short as damage.
func checkSize(f netio.File, path string, want Position) error {
	size, err := f.Size()
	if err == nil && size < int64(want) {
		return damagef("%s has %d bytes of %d", filepath.Base(path), size, want)
	}
	return err
}
