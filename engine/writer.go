package engine

import (
	"millrace/engine/batch"
	"millrace/engine/journal"
	"millrace/netio"
)

// A writer carries one log's appended batches into its active segment, and
// works out how far the log is durable. A batch passes through three stages:
//
//	waiting  for the group commit to close a round
//	routed   given to the journal, or chosen to bypass it; its segment write is due
//	writing  in the one segment write that is in flight
//
// A log rolls only when its writer is idle, so all of them share one segment.
type writer struct {
	log *Log

	waiting      [][]byte
	waitingBytes int
	routed       [][]byte
	writing      [][]byte
	op           netio.Op

	runs       []run // Routed and not yet durable, oldest first.
	durableEnd Offset
	noteDue    bool // The group commit owes the journal a note of durableEnd.
}

// A run is what one round took from one log.
type run struct {
	next   Offset
	end    Position
	commit int64 // The sequence number of its journal commit, or bypass.
}

const bypass = 0

func (w *writer) init(l *Log) {
	w.log, w.durableEnd = l, l.end
	w.op.Done = w.written
}

func (w *writer) idle() bool { return w.durableEnd == w.log.end }

func (w *writer) busy() bool { return w.op.InFlight() || !w.idle() && w.log.store.dir.Err() == nil }

func (w *writer) add(b batch.Batch) {
	if len(w.waiting) == 0 {
		w.log.store.commits.join(w)
	}
	w.waiting = append(w.waiting, b)
	w.waitingBytes += len(b)
}

// note is the journal entry that says only how far the log is durable.
func (w *writer) note() journal.Entry {
	return journal.Entry{Topic: w.log.id.Topic, Partition: w.log.id.Partition, DurableEnd: w.durableEnd}
}

// entry is the journal entry whose payload is the waiting batches.
func (w *writer) entry() journal.Entry {
	e, s := w.note(), w.log.active()
	e.Segment, e.Position = s.id, int64(s.size)-int64(w.waitingBytes)
	e.Base, e.Next = batch.Batch(w.waiting[0]).BaseOffset(), s.next
	return e
}

// route turns the waiting batches into a run.
func (w *writer) route(commit int64) {
	s := w.log.active()
	w.runs = append(w.runs, run{next: s.next, end: s.size, commit: commit})
	w.routed = append(w.routed, w.waiting...)
	clear(w.waiting)
	w.waiting, w.waitingBytes = w.waiting[:0], 0
}

func (w *writer) write() {
	if len(w.routed) == 0 || w.op.InFlight() {
		return
	}
	f := w.log.active().file
	w.writing, w.routed = w.routed, w.writing[:0]
	w.op.Kind, w.op.File, w.op.Pos, w.op.Bufs = netio.Write, f.file, int64(f.written), w.writing
	w.log.store.loop.Submit(&w.op)
}

func (w *writer) written(n int, err error) {
	clear(w.writing)
	store := w.log.store
	if err != nil {
		store.dir.fail("writing a segment of "+w.log.String(), err)
	}
	if store.dir.Err() != nil {
		w.log.changed() // It is no longer Busy.
		store.closeIfReady()
		return
	}
	f := w.log.active().file
	f.written += Position(n)
	for _, r := range w.runs {
		if r.commit == bypass && r.end <= f.written {
			f.wantSync = max(f.wantSync, r.end)
		}
	}
	f.pump()
	w.write()
	w.advance()
}

// advance moves the durable end over the runs that are in their segment and
// covered by a journal commit or a sync. It stops at the first that is not.
func (w *writer) advance() {
	store := w.log.store
	if len(w.runs) == 0 || store.dir.Err() != nil {
		return
	}
	f, done := w.log.active().file, 0
	for _, r := range w.runs {
		committed := r.commit != bypass && r.commit <= store.commits.durableSeq
		if r.end > f.written || !committed && r.end > f.synced {
			break
		}
		if r.commit == bypass {
			store.commits.owesNote(w)
		}
		w.durableEnd = r.next
		done++
	}
	if done > 0 {
		w.runs = append(w.runs[:0], w.runs[done:]...)
		w.log.changed()
	}
}
