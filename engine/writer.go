package engine

import (
	"slices"

	"millrace/engine/batch"
	"millrace/engine/journal"
)

// A writer takes one log's appended batches through the group commit, and works
// out how far the log is durable. They wait for a round to close, and then become
// a run, which a journal commit covers or, if it bypasses, a sync of its segment.
type writer struct {
	log *Log

	waiting      [][]byte
	waitingBytes int

	runs       []run // Not yet durable, oldest first.
	durableEnd Offset
	noteDue    bool // The group commit owes the journal a note of durableEnd.
}

// A run is what one round took from one log.
type run struct {
	next   Offset
	end    Position
	commit int64 // The sequence number of its journal commit, or bypassed.
}

const bypassed = 0

func (w *writer) init(l *Log) { w.log, w.durableEnd = l, l.end }

func (w *writer) idle() bool { return w.durableEnd == w.log.end }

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

// journal copies the waiting batches into a commit. The log's tail takes them from
// there, so their producers' buffers are free once the commit is durable.
func (w *writer) journal(commit *journal.Commit, seq int64) {
	e, s := w.note(), w.log.active()
	e.Segment, e.Position = s.id, int64(s.size)-int64(w.waitingBytes)
	e.Base, e.Next = batch.Batch(w.waiting[0]).BaseOffset(), s.next
	w.log.tail.add(commit.Add(e, w.waiting), s.next)
	w.route(seq)
}

// bypass has the waiting batches written from where they are, and synced.
func (w *writer) bypass() {
	for _, b := range w.waiting {
		w.log.tail.add(b, batch.Batch(b).NextOffset())
	}
	w.log.tail.file.bypassEnd = w.log.active().size
	w.log.tail.hurry(w.log.end)
	w.route(bypassed)
}

func (w *writer) route(commit int64) {
	s := w.log.active()
	w.runs = append(w.runs, run{next: s.next, end: s.size, commit: commit})
	clear(w.waiting)
	w.waiting, w.waitingBytes = w.waiting[:0], 0
}

// advance moves the durable end over the runs that a journal commit or a sync
// covers. It stops at the first that neither does.
func (w *writer) advance() {
	store := w.log.store
	if store.dir.Err() != nil {
		return
	}
	done := 0
	for _, r := range w.runs {
		committed := r.commit != bypassed && r.commit <= store.commits.durableSeq
		if !committed && r.end > w.log.tail.file.synced {
			break
		}
		if r.commit == bypassed {
			store.commits.owesNote(w)
		}
		w.durableEnd = r.next
		done++
	}
	if done > 0 {
		w.runs = slices.Delete(w.runs, 0, done)
		w.log.changed()
	}
}
