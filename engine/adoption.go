package engine

import (
	"cmp"
	"fmt"
	"slices"

	"millrace/engine/format"
)

// Producers encodes what the log remembers of the batches that end at or below an offset, their
// producers, transactions and leader epochs, for AdoptProducers on another replica. The offset
// is at or above the high watermark.
func (l *Log) Producers(below Offset) []byte {
	past := l.producers.unmarked(below)
	past.forget(func(p *producer) bool { return !p.lower(below) })
	var w format.Writer
	w.Int64(int64(below))
	encodeEpochs(&w, l.epochs.below(below))
	encodeProducers(&w, &past)
	return w
}

// lower drops what p holds above end, and reports whether a batch or a marker is left.
func (p *producer) lower(end Offset) bool {
	if p.marker.next > end { // Its epoch may be from that marker.
		p.marker = lastMarker{}
	}
	had := p.batches
	if p.batches = p.batchesBelow(end); len(p.batches) == 0 && len(had) > 0 {
		if p.due = anySequence; had[0].sequence == 0 && had[0].Next > end {
			p.due = 0
		}
	}
	return p.end() > 0
}

// AdoptProducers takes what the log lacks from another replica's Producers, as of this
// log's End: what it would know of the batches that retention or compaction dropped uncopied.
// Checkpointed says when that is durable. After an error nothing has changed.
func (l *Log) AdoptProducers(state []byte) error {
	at, epochs, theirs, err := decodeAdopted(state)
	if err != nil {
		return fmt.Errorf("the state sent for %s is %w", l, err)
	}
	l.producers.forgetPostponed()
	changed := l.adoptEpochs(epochs.below(l.end))
	for _, p := range theirs.all {
		if open := at == l.end && theirs.open.has(p.id); p.lower(l.end) || open {
			changed = l.producers.adopt(p, open) || changed
		}
	}
	if at == l.end { // What was open elsewhere says nothing of here.
		changed = l.producers.adoptTransactions(&theirs) || changed
	}
	if l.producers.follow(l.copiedProducers()); changed && l.Err() == nil {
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

func decodeAdopted(state []byte) (at Offset, epochs epochHistory, t producerTable, err error) {
	r := format.NewReader(state)
	at, epochs, t = Offset(r.Int64()), decodeEpochs(r), decodeProducers(r)
	switch err = r.Finish(); {
	case err != nil:
	case !epochs.possible():
		err = fmt.Errorf("%w: impossible leader epochs", format.ErrDamaged)
	case len(t.byID) < len(t.all) || slices.ContainsFunc(t.all, func(p *producer) bool { return !p.possible() }):
		err = fmt.Errorf("%w: impossible producers", format.ErrDamaged)
	case !t.possibleTransactions(at):
		err = fmt.Errorf("%w: impossible transactions", format.ErrDamaged)
	}
	return at, epochs, t, err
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

// end is where the producer's last batch or marker ends, or zero.
func (p *producer) end() Offset {
	if len(p.batches) == 0 {
		return p.marker.next
	}
	return max(p.marker.next, p.batches[len(p.batches)-1].Next)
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

// adopt reports whether theirs had any news. open says that it is in a transaction.
func (t *producerTable) adopt(theirs *producer, open bool) bool {
	ours := t.byID[theirs.id]
	if ours == nil {
		t.add(theirs)
		return true
	}
	if theirs.marker.next < ours.marker.next {
		theirs.marker = ours.marker
	}
	switch {
	case ours.epoch == theirs.epoch:
		theirs.batches = latestOf(ours.batches, theirs.batches)
		if slices.Equal(ours.batches, theirs.batches) && ours.marker == theirs.marker {
			return false
		}
	case ours.end() >= theirs.end() && !open:
		return false
	}
	ours.epoch, ours.seen, ours.due, ours.marker = theirs.epoch, max(ours.seen, theirs.seen), theirs.due, theirs.marker
	ours.batches = append(ours.batches[:0], theirs.batches...)
	return true
}

// latestOf merges two replicas' memories of one producer. Where they clash, theirs counts.
func latestOf(ours, theirs []sentBatch) []sentBatch {
	if len(theirs) == 0 {
		return ours
	}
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
// producers in a minute. At twice the leader's limit it keeps those that wrote last,
// besides those in a transaction.
func (t *producerTable) follow(limit int) {
	if t.forgetPostponed(); (len(t.all)-t.open.len())/2 < max(1, limit) {
		return
	}
	ends := make([]Offset, 0, len(t.all))
	for _, p := range t.all {
		if !t.open.has(p.id) {
			ends = append(ends, p.end())
		}
	}
	slices.Sort(ends)
	oldest := ends[len(ends)-limit-1]
	t.forget(func(p *producer) bool { return p.end() <= oldest })
}
