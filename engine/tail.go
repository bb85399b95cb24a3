package engine

import (
	"slices"
	"sort"

	"millrace/engine/batch"
	"millrace/netio"
)

// A tail is the end of a log that is not in its segment yet. Journaled batches are
// durable without that, so they wait in the commit buffer until there are enough
// for one large write. Consumers read them from there meanwhile.
//
// A log rolls only when its tail is empty, so all of it belongs to one segment.
type tail struct {
	log  *Log
	file *segmentFile

	start  Offset  // Everything below is in the file.
	pieces []piece // Oldest first.
	bytes  int
	// retired counts the bytes written in this run. Unlike start, it never falls.
	retired int64

	// What is below due is written when the write queue gets to it, and what is
	// below urgent at once.
	due, urgent Offset
	queued      bool
	waiters     []tailWaiter

	op      netio.Op
	bufs    [][]byte // One per piece that op is writing.
	counted bool     // The write queue started op.
}

// A piece is whole batches.
type piece struct {
	bytes []byte
	next  Offset
}

type tailWaiter struct {
	below Offset
	then  func()
}

func (t *tail) init(l *Log) { t.log, t.start, t.op.Done = l, l.end, t.written }

// moveTo follows a truncation. The tail is empty.
func (t *tail) moveTo(end Offset) { t.start, t.due, t.urgent, t.file = end, 0, 0, nil }

func (t *tail) empty() bool { return t.start == t.log.end }

func (t *tail) add(bytes []byte, next Offset) {
	t.file = t.log.active().file
	t.pieces = append(t.pieces, piece{bytes, next})
	t.bytes += len(bytes)
}

// hurry and schedule ask for the offsets below a given one to be written. They take
// effect at the next consider.
func (t *tail) hurry(below Offset)    { t.urgent = max(t.urgent, below) }
func (t *tail) schedule(below Offset) { t.due = max(t.due, below) }

// consider starts or queues a write, if one is called for.
func (t *tail) consider() {
	switch {
	case len(t.pieces) == 0 || t.op.InFlight() || t.log.store.dir.Err() != nil:
	case t.start < t.urgent:
		t.write()
	case t.start < t.due || t.bytes >= writebackChunk:
		t.log.store.writes.add(t)
	}
}

func (t *tail) write() {
	for _, p := range t.pieces {
		t.bufs = append(t.bufs, p.bytes)
	}
	t.op.Kind, t.op.File, t.op.Pos, t.op.Bufs = netio.Write, t.file.file, int64(t.file.written), t.bufs
	t.log.store.loop.Submit(&t.op)
}

func (t *tail) written(n int, err error) {
	l, store, count := t.log, t.log.store, len(t.bufs)
	clear(t.bufs)
	t.bufs = t.bufs[:0]
	if err != nil {
		store.dir.fail("writing a segment of "+l.String(), err)
	} else {
		t.start, t.bytes, t.retired = t.pieces[count-1].next, t.bytes-n, t.retired+int64(n)
		t.pieces = slices.Delete(t.pieces, 0, count)
		t.file.written += Position(n)
		t.file.pump()
		store.writeback.consider(t.file)
	}
	store.writes.finished(t)
	store.commits.reclaim()
	t.consider()
	l.changed()
	store.closeIfReady()
}

// whenWritten runs then once the offsets below a given one are in the file, or never will be.
func (t *tail) whenWritten(below Offset, then func()) {
	t.waiters = append(t.waiters, tailWaiter{below, then})
	t.hurry(below)
	t.consider()
}

func (t *tail) wakeWaiters() {
	waiters := t.waiters
	t.waiters = nil
	for _, w := range waiters {
		if w.below <= t.start || t.log.store.dir.Err() != nil {
			w.then()
		} else {
			t.waiters = append(t.waiters, w)
		}
	}
}

// copyTo appends to dst the batches that hold [from, below), while they fit its
// capacity and limit. The first may exceed limit if oversize is set. It returns the
// offset after them, and whether it was the capacity that stopped it.
func (t *tail) copyTo(dst []byte, from, below Offset, limit int, oversize bool) (_ []byte, next Offset, cramped bool) {
	next = from
	for _, p := range t.pieces[sort.Search(len(t.pieces), func(i int) bool { return t.pieces[i].next > from }):] {
		for rest := batch.Batch(p.bytes); len(rest) > 0; rest = rest[rest.Size():] {
			switch size := rest.Size(); {
			case rest.NextOffset() <= from:
			case rest.NextOffset() > below || len(dst)+size > limit && (len(dst) > 0 || !oversize):
				return dst, next, false
			case len(dst)+size > cap(dst):
				return dst, next, true
			default:
				dst, next = append(dst, rest[:size]...), rest.NextOffset()
			}
		}
	}
	return dst, next, false
}
