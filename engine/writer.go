package engine

import (
	"cmp"
	"slices"

	"millrace/engine/batch"
	"millrace/engine/journal"
)

// A writer takes one log's appended batches through the group commit, and works
// out how far the log is durable. They wait for a round to close, and then become
// a run, which a journal commit covers or, if it bypasses, a sync of its segment.
//
// A run with gaps is durable only once the journal vouches for them, because recovery
// takes any other gap for a torn base offset. If it bypasses, that follows its sync.
type writer struct {
	log *Log

	waiting      [][]byte
	waitingBytes int
	gaps         bool // A waiting batch does not start where the one before it ends.

	runs       []run  // Not yet durable, oldest first.
	staged     Offset // The end of the last run.
	durableEnd Offset
	// The group commit owes the journal a note of durableEnd, or a voucher.
	noteDue, voucherDue bool
}

// A run is what one round took from one log.
type run struct {
	next   Offset
	end    Position
	commit int64 // The sequence number of its journal commit, or bypassed.
	gaps   bool
}

const bypassed = 0

func (w *writer) init(l *Log) { w.log, w.staged, w.durableEnd = l, l.end, l.end }

// moveTo follows a truncation. The writer is idle.
func (w *writer) moveTo(end Offset) {
	w.staged, w.durableEnd = end, end
	w.log.store.commits.forget(w)
}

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
	e.Base, e.Next, e.Gaps = w.staged, s.next, w.gaps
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
	w.runs = append(w.runs, run{next: s.next, end: s.size, commit: commit, gaps: w.gaps})
	clear(w.waiting)
	w.waiting, w.waitingBytes, w.gaps, w.staged = w.waiting[:0], 0, false, s.next
}

// voucher is the journal entry, for commit seq, that stands for all the synced runs.
func (w *writer) voucher(seq int64) journal.Entry {
	e := w.note()
	e.Segment, e.Base, e.Next, e.Gaps = w.log.active().id, w.durableEnd, w.durableEnd, true
	for i := range w.runs {
		if r := &w.runs[i]; r.end <= w.log.tail.file.synced {
			e.Next, r.commit = r.next, cmp.Or(r.commit, seq)
		}
	}
	return e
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
		if !committed && r.gaps {
			if r.commit == bypassed {
				store.commits.oweVoucher(w)
			}
			break
		}
		if r.commit == bypassed {
			store.commits.oweNote(w)
		}
		w.durableEnd = r.next
		done++
	}
	if done > 0 {
		w.runs = slices.Delete(w.runs, 0, done)
		w.log.changed()
	}
}
