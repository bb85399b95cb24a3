package engine

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

// An ending is a marker that is not known to be committed, with what it takes to undo it.
type ending struct {
	transaction // If the producer had none, first is marker.
	marker      Offset
	stable      Offset    // The last stable offset while the high watermark is at the marker.
	before      *producer // Nil if the producer was unknown.
}

// A lastMarker is what a producer keeps of its latest marker. The zero value stands for none.
type lastMarker struct {
	next             Offset
	coordinatorEpoch int32
	timestamp        int64
}

// recordMarker is record's part for a control batch.
func (l *ledger) recordMarker(b batch.Batch, nowMillis int64) {
	m, ok := b.Marker()
	if !ok {
		return
	}
	t := &l.producers
	o := t.open.end(m, b.BaseOffset())
	before := t.mark(m, lastMarker{b.NextOffset(), m.CoordinatorEpoch, b.MaxTimestamp()}, nowMillis)
	t.endings.push(ending{o.transaction, o.marker, o.stableBefore, before})
	l.active().recordOutcome(o)
	l.abortsEnd = max(l.abortsEnd, l.active().aborts.end)
}

// mark returns the producer as it was. A marker has no sequence: in the same epoch
// the producer's go on, and in another they start again.
func (t *producerTable) mark(m batch.Marker, last lastMarker, nowMillis int64) (before *producer) {
	if known := t.known(m.ProducerID); known != nil {
		before = new(*known)
		before.batches = slices.Clone(known.batches)
	}
	p := t.enter(m.ProducerID)
	if before == nil || p.epoch != m.ProducerEpoch {
		p.batches, p.due = p.batches[:0], 0
	}
	p.epoch, p.seen, p.marker = m.ProducerEpoch, nowMillis, last
	return before
}

// shed makes room in a crowded table, and reports whether it could. It forgets the producers whose
// epoch a marker began and that have sent nothing since: they have nothing to retry, and
// their coordinator still fences them.
func (t *producerTable) shed() bool {
	return t.forget(func(p *producer) bool { return p.marker.next > 0 && len(p.batches) == 0 && p.due == 0 })
}

// InTransaction reports whether the log holds an open transaction of a producer that is at that epoch.
func (l *Log) InTransaction(producerID int64, epoch int16) bool {
	p := l.producers.byID[producerID]
	return p != nil && p.epoch == epoch && l.producers.open.has(producerID)
}

// CheckMarker is CheckSequence for a marker. A repeated one passes, and ends nothing.
func (l *Log) CheckMarker(m batch.Marker) *batch.Fault {
	switch p := l.producers.known(m.ProducerID); {
	case p == nil:
	case m.ProducerEpoch < p.epoch:
		return p.refuseEpoch(m.ProducerEpoch)
	case p.marker.next > 0 && m.CoordinatorEpoch < p.marker.coordinatorEpoch:
		return batch.Faultf(kerr.TransactionCoordinatorFenced, "the coordinator of producer %d is at epoch %d, not %d", p.id, p.marker.coordinatorEpoch, m.CoordinatorEpoch)
	}
	return nil
}

// CheckOpening comes before CheckSequence for a transactional batch of protocol version 2
// (KIP-890). There every transaction has a new epoch, so a producer that the log does not know
// cannot have expired in mid-sequence: any sequence but zero has overtaken its first batch.
func (l *Log) CheckOpening(b batch.Batch) *batch.Fault {
	if l.producers.known(b.ProducerID()) != nil {
		return nil
	}
	return expectSequence(b, 0)
}

// StableEnd is the last stable offset: the start of the oldest transaction whose marker is
// not below the high watermark, kept within [Start, highWatermark]. Call it whenever the
// high watermark moves, for the log remembers how to undo each marker until then.
func (l *Log) StableEnd(highWatermark Offset) Offset {
	t := &l.producers
	for t.endings.len() > 0 && t.endings.at(0).marker < highWatermark && !l.Truncating() {
		t.final = t.endings.pop().marker + 1
	}
	return max(l.start, t.stable(highWatermark))
}

// stable is the last stable offset, at most limit, if none of the endings is committed.
func (t *producerTable) stable(limit Offset) Offset {
	if t.endings.len() > 0 { // Whatever is open anywhere before the first is open just before it.
		return min(limit, t.endings.at(0).stable)
	}
	return t.open.stable(limit)
}

// unmarked returns a table that has undone its endings at or above end, and has no transaction
// that begins there. Its producers may still list later batches, and share those lists with t's.
func (t *producerTable) unmarked(end Offset) producerTable {
	past, undone := producerTable{final: min(t.final, end)}, map[int64]bool{}
	var open []transaction
	for _, e := range t.endings.all() {
		if e.marker < end {
			past.endings.push(e)
		} else if !undone[e.producerID] {
			undone[e.producerID], open = true, append(open, e.transaction)
			if e.before != nil {
				past.add(new(*e.before))
			}
		}
	}
	for _, p := range t.all {
		if !undone[p.id] {
			past.add(new(*p))
		}
	}
	past.open = openSetOf(slices.DeleteFunc(append(open, t.open.list()...), func(x transaction) bool { return x.first >= end }))
	return past
}
