package engine

import (
	"fmt"
	"slices"

	"millrace/engine/batch"
	"millrace/netio"
)

// A truncation drops the end of a log:
//
//  1. Wait until the log is still.
//  2. In a job, survey the segments for the place of the cut.
//  3. Change the ledger, and demand a checkpoint.
//
// That checkpoint's rename is the one step that counts. No batch on the disk changes before
// it, and since replay starts where the journal's head was when it began, it voids all the
// log's earlier entries too. The segment that was cut is sealed, so no byte is ever
// overwritten, and the next batch goes to a new one.
type truncation struct {
	log     *Log
	end     Offset
	restart bool
	stage   truncationStage
}

type truncationStage uint8

const (
	settling truncationStage = iota
	surveying
	recording
	abandoned // The log is offline or closing.
)

// Truncate durably drops every batch that ends above end, so End may fall below it. If
// end is at most Start, it is Restart. Epochs, producers and Committed follow, and
// a transaction whose marker goes is open again.
func (l *Log) Truncate(end Offset) { l.beginTruncation(end, end <= l.start) }

// Restart durably drops everything, epochs and producers too. Then Start and End are
// at, which may lie above or below the old ones.
func (l *Log) Restart(at Offset) { l.beginTruncation(at, true) }

// Truncating is true from Truncate or Restart until that is durable, and OnChange follows.
// If the log goes offline first, it stays true. Meanwhile the log's offsets mean nothing,
// and the caller must not append, read, trim, expire or truncate.
func (l *Log) Truncating() bool { return l.truncation != nil }

func (l *Log) beginTruncation(end Offset, restart bool) {
	if l.Truncating() || end < 0 {
		panic(fmt.Sprintf("engine: cannot truncate %s to %d; truncating already: %v", l, end, l.Truncating()))
	}
	l.truncation = &truncation{log: l, end: end, restart: restart}
	l.store.truncating++
	l.store.writeback.advance()
	l.store.compactor.interrupt()
	l.tail.hurry(l.end)
	l.tail.consider()
	l.truncation.advance()
}

// advance is called whenever the log has changed.
func (t *truncation) advance() {
	switch l := t.log; {
	case t.stage == surveying || t.stage == abandoned:
	case t.stage == recording && l.Checkpointed():
		t.finish()
	case l.Err() != nil || t.stage == settling && l.store.closing():
		t.stage = abandoned
		l.store.truncating--
	case t.stage == settling && l.still() && !l.hold.pinned:
		t.stage = surveying
		s := l.newSurvey(t.end, t.restart)
		var err error
		l.background(netio.Prepare, func() { err = s.run() }, func() { t.surveyed(s, err) })
	}
}

func (t *truncation) finish() {
	t.log.truncation = nil
	t.log.store.truncating--
}

func (t *truncation) surveyed(s *survey, err error) {
	l := t.log
	switch t.stage = settling; {
	case l.Err() != nil || l.store.closing():
	case err != nil && !l.absorb("truncating a segment", err):
		l.store.checkpointer.request(l) // Its end, or its retry, is the time to try again.
		return
	case err != nil:
	case !t.restart && t.end >= l.end:
		t.finish()
	default:
		t.apply(s)
	}
	l.changed()
}

func (t *truncation) apply(s *survey) {
	l := t.log
	if t.restart {
		l.start, l.producers = t.end, producerTable{}
	}
	if r := s.remnant; r != nil { // Only now, since a checkpoint may have saved more meanwhile.
		r.aborts = l.segments[s.whole].aborts.cut(r.next, s.droppedAborts)
	}
	l.removal.drop(l.cutSegments(s.whole, s.remnant, t.restart))
	l.followEnd()
	l.producers.truncate(l.end, s.orphans)
	l.producers.reopen(&s.reopening, l.store.nowMillis())
	stable := l.producers.stable(l.end)
	l.compacted = min(l.compacted, stable)

	l.writer.moveTo(l.end)
	l.tail.moveTo(l.end)
	l.preparer.leftover, l.preparer.refusal = nil, nil
	l.compaction.lower(stable, l.end)
	l.truncations++
	l.edition++
	t.stage = recording
	l.store.checkpointer.demand(l)
}

// cutSegments keeps the first segments whole, and a remnant of the next if there is one.
// A remnant is a segment of its own, so whatever still refers to the old one is seen to be stale.
func (l *ledger) cutSegments(whole int, remnant *segment, restart bool) (dropped []*segment) {
	dropped = slices.Clone(l.segments[whole:])
	l.segments = slices.Delete(l.segments, whole, len(l.segments))
	if remnant != nil {
		remnant.lent, dropped[0].remnant = dropped[0].lent, remnant
		l.segments = append(l.segments, remnant)
	}
	if restart || len(l.segmentsFrom(l.start)) == 0 {
		dropped, l.segments = append(dropped, l.segments...), nil
	}
	return dropped
}

// followEnd brings the rest of the ledger down to the end of its segments.
func (l *ledger) followEnd() {
	if s := l.active(); s != nil {
		l.end, l.epochs = s.next, l.epochs.below(s.next)
	} else {
		l.end, l.epochs, l.horizon, l.overdue = l.start, nil, batch.NoHorizon, 0
	}
	l.committed, l.abortsEnd = min(l.committed, l.end), min(l.abortsEnd, l.end)
}
