package engine

import (
	"errors"
	"fmt"
	"slices"

	"millrace/engine/batch"
	"millrace/engine/format"
)

// finalBytes is the most that a move copies while its source takes no batches.
const finalBytes = 4 << 20

var errUnfinishedCopy = errors.New("the log is a copy that does not count yet")

// A Move copies a log, file by file, to its shard's store in another directory:
//
//  1. Have a checkpoint there list the copy as deleted, so that a crash leaves nothing of it.
//  2. Copy and check the segments, at the Mover's pace, while the source goes on.
//  3. Pause the source, and copy the rest.
//  4. Give the copy the source's ledger, and have a checkpoint list it.
//
// Then the move is Ready: either log has all that the other has called durable, and stays so
// until Finish or Cancel. Which of the two counts, after a crash too, is for the caller to
// record. The source's OnChange tells of each stage.
type Move struct {
	// MayPause is asked before the source is paused, and again later if it says no.
	MayPause func() bool

	mover        *Mover
	source, copy *Log
	stage        moveStage
	err          error
	files        copiedFiles
	// paid is the source's Appended, less the new bytes that the move has yet to match.
	// Only the backlog is paced, or the move of a busy log would never end.
	paid int64
}

type moveStage uint8

const (
	listingCopy moveStage = iota
	copying
	copyingRest
	recordingCopy
	ready
	over
)

// Begin starts to move a log. The store must have no log of that id, even one that is being deleted.
func (v *Mover) Begin(l *Log, to *Store) *Move {
	m := &Move{mover: v, source: l}
	m.copy = newLog(to, ledger{id: l.id, topic: l.topic, deleted: true, horizon: batch.NoHorizon})
	m.copy.err, m.copy.OnChange = errUnfinishedCopy, l.changed
	to.logs = append(to.logs, m.copy)
	to.checkpointer.request(m.copy)

	l.hold = hold{wake: m.advance}
	l.store.compactor.interrupt()
	v.moves = append(v.moves, m)
	return m
}

// Copy is the log that the move makes. It serves nothing before Finish.
func (m *Move) Copy() *Log { return m.copy }

// Err says why the copy cannot be made or used, or is nil.
func (m *Move) Err() error {
	if m.err != nil {
		return m.err
	}
	return m.copy.store.Err()
}

// Paused reports whether the source's batches are waiting for the move.
func (m *Move) Paused() bool { return m.stage >= copyingRest }

// Ready reports whether the copy is whole and durable.
func (m *Move) Ready() bool { return m.stage == ready }

// Progress is the bytes that the copy holds, and about how many offsets it lacks.
func (m *Move) Progress() (bytes, lag int64) { return m.files.progress(m.source) }

// Refuse has a paused source refuse batches, where it would make them wait.
func (m *Move) Refuse() {
	m.source.hold.refusal = fmt.Errorf("%s is being moved to %s", m.source, m.copy.store.dir.path)
}

// advance is called whenever either log has changed.
func (m *Move) advance() {
	l := m.source
	switch {
	case m.Err() != nil || l.Err() != nil || m.stage >= ready:
	case m.stage == recordingCopy && m.copy.Checkpointed():
		m.enter(ready)
	case m.copy.store.checkpointer.backoff:
		m.err = fmt.Errorf("%s cannot write a checkpoint", m.copy.store.dir.path)
	case m.stage == recordingCopy || !m.copy.Checkpointed() || !m.mover.hasTurn(m):
	default:
		m.proceed()
	}
}

func (m *Move) proceed() {
	l := m.source
	if m.stage == listingCopy {
		m.stage, m.paid = copying, l.appended
	}
	if m.stage == copying && m.caughtUp() {
		if !m.MayPause() {
			m.mover.rest(moveRetry)
			return
		}
		m.stage, l.hold.paused = copyingRest, true
	}
	if step := m.files.plan(l, m.stepLimit(), m.Paused()); step != nil {
		m.mover.run(m, step)
	} else if l.still() && !l.Truncating() {
		m.record()
	} else {
		l.tail.hurry(l.end)
		l.tail.consider()
	}
}

// owed is the new bytes that the move may copy without regard to its pace.
func (m *Move) owed() int64 { return m.source.appended - m.paid }

// caughtUp reports whether all that is left is new and little, or is not in a file yet.
func (m *Move) caughtUp() bool {
	return m.files.missing(m.source) <= min(m.owed(), finalBytes) || m.files.plan(m.source, 1, false) == nil
}

func (m *Move) stepLimit() int64 {
	if m.Paused() {
		return moveChunk
	}
	return min(moveChunk, m.owed()+m.mover.portion())
}

// stepped returns how many of the step's bytes were backlog.
func (m *Move) stepped(step *copyStep, err error) (backlog int64) {
	switch {
	case m.stage == over || step.outdated(m.source): // Its files may have gone, so an error means nothing.
		return 0
	case err == nil:
		m.files.note(step)
		matched := min(step.bytes(), m.owed())
		m.paid += matched
		return step.bytes() - matched
	case isFull(err):
		m.err = fmt.Errorf("%s has too little space", m.copy.store.dir.path)
	case isShortage(err):
		m.mover.rest(moveRetry)
	case isDamage(err) || errors.As(err, new(readError)): // The source goes on serving what it can.
		m.err = err
		m.source.Audit() // That tells damage on the device, which wants repair, from one bad read.
	default:
		m.copy.store.dir.fail("writing a copy of "+m.source.String(), err)
	}
	return 0
}

// record gives the copy the source's ledger. All of the files are there, and synced.
func (m *Move) record() {
	l, c := m.source, m.copy
	c.ledger = decodeLedger(format.NewReader(encodeLedger(&l.ledger)))
	for i, s := range l.segments {
		c.segments[i] = s.twin()
	}
	c.writer.moveTo(c.end)
	c.tail.moveTo(c.end)
	c.recorded.deleted = false // A Delete must wait for a checkpoint of its own.
	l.hold.pinned, l.hold.start = true, l.start

	m.enter(recordingCopy)
	c.store.checkpointer.demand(c)
	m.mover.leave(m)
}

// twin describes a copy of the segment's files.
func (s *segment) twin() *segment {
	t := *s
	t.unsaved, t.recent, t.aborts.recent = slices.Clone(s.unsaved), slices.Clone(s.recent), slices.Clone(s.aborts.recent)
	t.file, t.remnant, t.allocated, t.lent, t.surplus = nil, nil, 0, 0, false
	return &t
}

// enter hurries the copy's checkpoint as a truncation does, since producers wait for it.
func (m *Move) enter(stage moveStage) {
	store := m.copy.store
	if m.stage == recordingCopy {
		store.truncating--
	}
	if m.stage = stage; stage == recordingCopy {
		store.truncating++
		store.writeback.advance()
	}
}

// Finish makes the copy of a Ready move the log, with all that the source has been told
// meanwhile. The caller deletes the source.
func (m *Move) Finish() {
	old, l := m.source, m.copy
	m.end()
	l.err, l.Policy, l.appended, l.compaction = nil, old.Policy, old.appended, old.compaction
	l.epochs, l.committed, l.rewound = slices.Clone(old.epochs), old.committed, old.rewound
	l.scrubbed, l.scrubbing.blemish = old.scrubbed, old.scrubbing.blemish
	l.producers, old.producers = old.producers, producerTable{}
	l.Trim(old.start)
	l.store.checkpointer.demand(l)
	if t := old.truncation; t != nil {
		l.beginTruncation(t.end, t.restart)
	}
}

// Cancel lets the source go on. The caller deletes the copy.
func (m *Move) Cancel() {
	m.end()
	if t := m.source.truncation; t != nil {
		t.advance()
	}
}

func (m *Move) end() {
	m.enter(over)
	m.source.hold, m.copy.OnChange = hold{}, func() {}
	m.mover.leave(m)
}
