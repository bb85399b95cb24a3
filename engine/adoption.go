package engine

import (
	"cmp"
	"fmt"
	"slices"

	"millrace/engine/format"
)

// Producers encodes what the log remembers of the batches that end at or below an offset,
// their producers and their leader epochs, for AdoptProducers on another replica.
func (l *Log) Producers(below Offset) []byte {
	var known []producer
	for _, p := range l.producers.all {
		if batches := p.batchesBelow(below); len(batches) > 0 {
			known = append(known, producer{id: p.id, epoch: p.epoch, seen: p.seen, batches: batches})
		}
	}
	var w format.Writer
	encodeEpochs(&w, l.epochs.below(below))
	w.Count(len(known))
	for i := range known {
		encodeProducer(&w, &known[i])
	}
	return w
}

// AdoptProducers takes what the log lacks from another replica's Producers, as of this
// log's End: what it would know of the batches that retention or compaction dropped uncopied.
// Recorded says when that is durable. After an error nothing has changed.
func (l *Log) AdoptProducers(state []byte) error {
	epochs, theirs, err := decodeAdopted(state)
	if err != nil {
		return fmt.Errorf("the state sent for %s is %w", l, err)
	}
	l.producers.forgetPostponed()
	changed := l.adoptEpochs(epochs.below(l.end))
	for _, p := range theirs {
		if p.batches = p.batchesBelow(l.end); len(p.batches) > 0 {
			changed = l.producers.adopt(p) || changed
		}
	}
	if l.producers.follow(l.store.cfg.MaxProducers); changed && l.Err() == nil {
		l.store.checkpointer.demand(l)
	}
	return nil
}

// adoptEpochs reports whether theirs had any news.
func (l *ledger) adoptEpochs(theirs epochHistory) bool {
	ours := l.epochs
	if len(ours) > 0 { // The epoch of the last batch is known at first hand.
		theirs = slices.DeleteFunc(theirs, func(e epochStart) bool { return e.epoch > ours.latest() })
	}
	l.epochs = ours.union(theirs)
	l.epochs.trim(l.start)
	return !slices.Equal(l.epochs, ours)
}

func decodeAdopted(state []byte) (epochs epochHistory, producers []*producer, err error) {
	r := format.NewReader(state)
	if epochs = decodeEpochs(r); !epochs.possible() {
		return nil, nil, fmt.Errorf("%w: impossible leader epochs", format.ErrDamaged)
	}
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		p := decodeProducer(r)
		if !p.possible() {
			return nil, nil, fmt.Errorf("%w: impossible entry for producer %d", format.ErrDamaged, p.id)
		}
		producers = append(producers, p)
	}
	return epochs, producers, r.Finish()
}

func (p *producer) possible() bool {
	end := Offset(0)
	for _, b := range p.batches {
		if b.Base < end || b.Next <= b.Base {
			return false
		}
		end = b.Next
	}
	return p.id >= 0 && len(p.batches) <= maxRemembered
}

// end is where the producer's last batch ends, or zero.
func (p *producer) end() Offset {
	if len(p.batches) == 0 {
		return 0
	}
	return p.batches[len(p.batches)-1].Next
}

// batchesBelow is empty if the producer's last batch below end may be one that is forgotten.
func (p *producer) batchesBelow(end Offset) []sentBatch {
	n := len(p.batches)
	for n > 0 && p.batches[n-1].Next > end {
		n--
	}
	if n > 0 && n < len(p.batches) && p.batches[n-1].nextSequence() != p.batches[n].sequence {
		return nil
	}
	return p.batches[:n]
}

// adopt reports whether theirs had any news.
func (t *producerTable) adopt(theirs *producer) bool {
	ours := t.byID[theirs.id]
	switch {
	case ours == nil:
		t.add(theirs)
		return true
	case ours.epoch == theirs.epoch:
		theirs.batches = latestOf(ours.batches, theirs.batches)
		if slices.Equal(ours.batches, theirs.batches) {
			return false
		}
	case ours.end() >= theirs.end():
		return false
	}
	ours.epoch, ours.seen = theirs.epoch, max(ours.seen, theirs.seen)
	ours.batches = append(ours.batches[:0], theirs.batches...)
	return true
}

// latestOf merges two replicas' memories of one producer. Where they clash, theirs counts.
func latestOf(ours, theirs []sentBatch) []sentBatch {
	first, end := theirs[0].Base, theirs[len(theirs)-1].Next
	all := slices.DeleteFunc(slices.Clone(ours), func(b sentBatch) bool { return b.Next > first && b.Base < end })
	all = append(all, theirs...)
	slices.SortFunc(all, func(a, b sentBatch) int { return cmp.Compare(a.Base, b.Base) })
	return all[max(0, len(all)-maxRemembered):]
}

// forgetPostponed is for a log that another replica now leads, and answers the retries for.
func (t *producerTable) forgetPostponed() {
	if t.postponed > 0 {
		t.forget(func(p *producer) bool { return p.postponed })
	}
}

// follow bounds the table of a follower, which can refuse nobody and may copy years of
// producers in a minute. At twice the leader's limit it keeps those that wrote last.
func (t *producerTable) follow(limit int) {
	if t.forgetPostponed(); len(t.all)/2 < max(1, limit) {
		return
	}
	ends := make([]Offset, len(t.all))
	for i, p := range t.all {
		ends[i] = p.end()
	}
	slices.Sort(ends)
	oldest := ends[len(ends)-limit-1]
	t.forget(func(p *producer) bool { return p.end() <= oldest })
}
