package engine

import (
	"cmp"
	"slices"

	"millrace/engine/batch"
)

// A verdicts tells a pass which batches were aborted. It holds a bounded piece of the aborted index at a time.
type verdicts struct {
	search *abortSearch // For the segment that the next step reads.
	window abortWindow  // Sorted by byProducer.
}

func byProducer(a, b abort) int {
	return cmp.Or(cmp.Compare(a.producerID, b.producerID), cmp.Compare(a.marker, b.marker))
}

// aborted runs in a job. Its answer holds only below the last stable offset.
func (v *verdicts) aborted(b batch.Batch) (_ bool, err error) {
	if !joinsTransaction(b) {
		return false, nil
	}
	at := b.BaseOffset()
	// A log's first batch may start below its segment, but it ends inside.
	if last := b.NextOffset() - 1; !v.window.covers(last) {
		if v.window, err = v.search.window(last, last+1); err != nil {
			return false, err
		}
		slices.SortFunc(v.window.aborts, byProducer)
	}
	aborts := v.window.aborts
	i, _ := slices.BinarySearchFunc(aborts, abort{transaction: transaction{producerID: b.ProducerID()}, marker: at}, byProducer)
	return i < len(aborts) && aborts[i].producerID == b.ProducerID() && aborts[i].first <= at, nil
}

// aborted fails the pass if it cannot tell.
func (p *pass) aborted(b batch.Batch) (aborted, ok bool) {
	aborted, err := p.verdicts.aborted(b)
	if err != nil {
		p.unread = err
	}
	return aborted, err == nil
}

// compactAborted is compact for a batch of an aborted transaction.
func (p *pass) compactAborted(b batch.Batch) (_ batch.Batch, changed bool) {
	if b.NextOffset() != p.last {
		return nil, true
	}
	if _, ok := p.sift(b, func(batch.Keyed) bool { return false }); !ok || b.Count() == 0 {
		return b, false
	}
	return p.rebuild(b, batch.NoHorizon)
}

// compactMarker is compact for a control batch.
//
// A marker stays while any batch of its transaction does: without it a copy would find the
// transaction open, and a consumer would go on dropping an aborted producer's records. From
// then on it is like a tombstone, since a replica that missed it may still hold those batches.
func (p *pass) compactMarker(b batch.Batch) (_ batch.Batch, changed bool) {
	switch horizon := b.DeleteHorizon(); {
	case p.kept.has(b.ProducerID()):
	case b.Count() == 0 && b.NextOffset() != p.last: // What another cluster's cleaner left of a marker.
		return nil, true
	case b.Count() == 0:
	case horizon == batch.NoHorizon:
		if _, ok := p.sift(b, func(batch.Keyed) bool { return true }); ok {
			p.horizon = earlier(p.horizon, p.newHorizon)
			return p.rebuild(b, p.newHorizon)
		}
	case horizon > p.nowMillis:
		p.horizon = earlier(p.horizon, horizon)
	case b.NextOffset() == p.last:
	case b.BaseOffset() >= p.settled:
		p.overdue = cmp.Or(p.overdue, b.NextOffset())
	default:
		return nil, true
	}
	return b, false
}
