package engine

import (
	"errors"
	"io"
	"sort"
	"syscall"
	"time"

	"millrace/engine/index"
	"millrace/netio"
)

// recentlyWritten is how long a log's latest batches are presumed to be cached.
const recentlyWritten = time.Minute

// A Range is whole batches in a segment's file. The bytes never change, and the
// file stays open until Release, even if the segment is deleted or truncated.
type Range struct {
	File   netio.File
	Pos    int64
	Len    int
	Recent bool // It was just written.

	held *segmentFile
}

// Release lets go of the file, and empties r. It may be called on any loop.
func (r *Range) Release(loop *netio.Loop) {
	if r.held != nil {
		r.held.log.store.files.unpin(r.held)
		r.held.release(loop)
	}
	*r = Range{}
}

// Failed reports that reading or sending the range went wrong. If the file was the
// cause, its log goes offline, unless it has given that segment up. It may be called on any loop.
func (r *Range) Failed(loop *netio.Loop, err error) {
	if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.EIO) {
		return
	}
	l, s, pos := r.held.log, r.held.seg, r.Pos
	loop.Send(l.store.loop, &netio.Task{Run: func() {
		if !l.holds(s) {
			return
		}
		l.MarkDamaged(damagef("cannot read %s from byte %d: %v", s.name().String()+segmentSuffix, pos, err))
		l.changed()
	}})
}

// A Cursor is what one reader has learnt from its last seek: where some of the
// batches ahead of it are. Readers carry their own piece of the index, so the
// broker needs no index cache. The zero value is ready.
type Cursor struct {
	seg    *segment
	ahead  []index.Entry
	aborts *cursorAborts // From SeekCommitted.
	// barred says that a blemish kept the last seek, to barredAt, from its batch.
	barred   bool
	barredAt Offset
}

// A Request is what a reader wants of a log.
type Request struct {
	From, Below Offset // Below is at most Staged, and at the start of a batch.
	MaxBytes    int
	// AtLeastOne lets the first batch exceed MaxBytes.
	AtLeastOne bool
	// Scratch has room for copies of the batches that are not in a file yet.
	Scratch []byte
	// ReadCommitted asks for Records.Aborted. Below is then at most StableEnd.
	ReadCommitted bool
}

// Records are consecutive batches: those of a Range, and then those of Copied.
// Either part may be empty.
type Records struct {
	Range
	Copied []byte // In the request's Scratch.
	Next   Offset // The offset after the last record.
	// Aborted is the aborted transactions that overlap the batches, sorted by First. It is the caller's.
	Aborted []Aborted
	// Blemished says that there are no batches because the first is known to be damaged,
	// or can be found only through one that is.
	Blemished bool
}

// Release lets go of both parts, and empties r. It may be called on any loop.
func (r *Records) Release(loop *netio.Loop) {
	r.Range.Release(loop)
	r.Copied = nil
}

// Size is the length of both parts.
func (r *Records) Size() int { return r.Len + len(r.Copied) }

// SkipEmpty returns where a consumer had best read instead of from: past any empty batch that
// comes first, if records follow it below a limit. Given only such a batch, kafkajs asks for it for ever.
func (l *Log) SkipEmpty(from, below Offset) Offset {
	if from >= l.tail.start {
		return from
	}
	for _, s := range l.segmentsFrom(from) {
		if s.filled > from && s.base < below {
			return max(from, s.base)
		}
	}
	return from
}

// Read finds the batches for a request with Start <= From < Below; if From is in a gap,
// they start with the batch after it. It does no IO, and reports false if that would
// take a Seek. It finds none if the first is too large, or readers hold too many files open.
// For a ReadCommitted request it may stop early, and the seek to make is SeekCommitted.
func (l *Log) Read(c *Cursor, req Request) (_ Records, found bool) {
	if c.barred && l.stillBars(c, req.From) {
		return Records{Next: req.From, Blemished: true}, true
	}
	if req.ReadCommitted {
		return l.readCommitted(c, req)
	}
	return l.read(c, req)
}

func (l *Log) stillBars(c *Cursor, from Offset) bool {
	if c.seg == nil || !l.holds(c.seg) || max(from, c.seg.base) != max(c.barredAt, c.seg.base) {
		return false
	}
	_, _, blemished := l.blemishIn(c.seg)
	return blemished
}

func (l *Log) read(c *Cursor, req Request) (_ Records, found bool) {
	r := Records{Next: req.From}
	if req.From < l.tail.start {
		if r, found = l.readSegment(c, req); !found || r.Next < l.tail.start {
			return r, found
		}
	}
	var cramped bool
	r.Copied, r.Next, cramped = l.tail.copyTo(req.Scratch[:0], r.Next, req.Below, req.MaxBytes-r.Len, req.AtLeastOne && r.Len == 0)
	if cramped { // The next read will find it in the file.
		l.tail.schedule(req.Below)
		l.tail.consider()
	}
	return r, !cramped || r.Size() > 0 || !req.AtLeastOne
}

// CopyUnwritten appends to dst whole batches from [from, Staged), where from is at least
// Written, and returns the offset after them. It adds at most limit bytes, or one batch if
// atLeastOne is set, and never grows dst.
func (l *Log) CopyUnwritten(dst []byte, from Offset, limit int, atLeastOne bool) (_ []byte, next Offset) {
	added, next, _ := l.tail.copyTo(dst[len(dst):], from, l.writer.staged, limit, atLeastOne)
	return dst[:len(dst)+len(added)], next
}

// readSegment ends its range where a known batch starts, if it can, so the read
// that follows needs no seek either.
func (l *Log) readSegment(c *Cursor, req Request) (Records, bool) {
	s := l.segmentsFrom(req.From)[0]
	req.From = max(req.From, s.base) // Compaction leaves gaps between segments too.
	if c.seg != s {
		c.seg, c.ahead = nil, nil
	}
	known := [...][]index.Entry{s.recent, s.unsaved, c.ahead}
	bad, beforeBad, blemished := l.blemishIn(s)
	first, ok := holding(known[:], req.From)
	if blemished && bad < s.size && (req.From == beforeBad || ok && first.Start == bad) {
		return Records{Next: req.From, Blemished: true}, true
	}
	if !ok || s.file == nil {
		return Records{}, false
	}
	limit := first.Start + Position(req.MaxBytes)
	if first.End > limit && !req.AtLeastOne || !l.store.files.pin(s.file) {
		return Records{Next: req.From}, true
	}

	end, next := first.End, first.Next
	if written := min(s.next, l.tail.start); s.file.written <= limit && written <= req.Below {
		end, next = s.file.written, written
	} else if stop := lastWithin(known[:], limit, min(written, req.Below)); stop.Start > end {
		end, next = stop.Start, stop.Base
	}
	if blemished && first.Start < bad && bad < end {
		end, next = bad, beforeBad
	}
	s.file.hold()
	s.lent = max(s.lent, end)
	recent := len(s.recent) > 0 && first.Start >= s.recent[0].Start &&
		l.store.nowMillis()-s.touched < recentlyWritten.Milliseconds()
	return Records{Range: Range{File: s.file.file, Pos: int64(first.Start), Len: int(end - first.Start), Recent: recent, held: s.file}, Next: next}, true
}

// holding finds the batch that holds an offset in any of the sorted lists.
func holding(lists [][]index.Entry, offset Offset) (index.Entry, bool) {
	for _, entries := range lists {
		i := sort.Search(len(entries), func(i int) bool { return entries[i].Next > offset })
		if i < len(entries) && entries[i].Base <= offset {
			return entries[i], true
		}
	}
	return index.Entry{}, false
}

// lastWithin finds the last batch that starts at or before both limits.
func lastWithin(lists [][]index.Entry, pos Position, offset Offset) (last index.Entry) {
	for _, entries := range lists {
		i := sort.Search(len(entries), func(i int) bool { return entries[i].Start > pos || entries[i].Base > offset })
		if i > 0 && entries[i-1].Start > last.Start {
			last = entries[i-1]
		}
	}
	return last
}
