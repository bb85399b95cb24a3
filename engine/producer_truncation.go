package engine

import "millrace/engine/batch"

// orphans are the producers that a truncation leaves with no remembered batch. Each keeps
// the sequence of its first dropped batch as the one due, so that the retry of that batch is
// stored and no later one overtakes it. The table cannot tell which was first if more were
// dropped than it remembers, so a survey looks for them.
type orphans struct {
	byID     map[int64]*orphan
	unseen   int
	complete bool // No dropped batch of theirs was missed.
}

type orphan struct {
	epoch int16 // Batches of an earlier one are not retried: the producer has moved on.
	seen  bool
	first int32
}

func (t *producerTable) orphans(end Offset) orphans {
	o := orphans{byID: map[int64]*orphan{}}
	for _, p := range t.all {
		if !p.postponed && len(p.batchesBelow(end)) == 0 {
			o.byID[p.id] = &orphan{epoch: p.epoch}
		}
	}
	o.unseen = len(o.byID)
	return o
}

// see takes the dropped batches in order.
func (o *orphans) see(h batch.Batch) {
	if p := o.byID[h.ProducerID()]; p != nil && !p.seen && p.epoch == h.ProducerEpoch() {
		p.seen, p.first = true, h.BaseSequence()
		o.unseen--
	}
}

// truncate drops the batches that end above end. It forgets a producer whose due sequence
// it cannot know, which is then admitted like any other that has expired.
func (t *producerTable) truncate(end Offset, found orphans) {
	t.forget(func(p *producer) bool {
		hadNone := len(p.batches) == 0
		if p.batches = p.batchesBelow(end); len(p.batches) > 0 {
			return false
		}
		o := found.byID[p.id]
		if o != nil && o.seen {
			p.due = o.first
			return false
		}
		// An orphan of an earlier truncation stands as it was, if this one took nothing of it.
		return o == nil || !hadNone || !found.complete
	})
}
