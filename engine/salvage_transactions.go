package engine

import (
	"cmp"
	"maps"
	"slices"

	"millrace/engine/batch"
)

// A lost stretch of a log may have held markers. Left at that, an aborted transaction would be
// committed by its producer's next one, a committed one aborted, or either stay open for ever.
// So salvage works out the fate of each batch that comes before a loss, and where the
// surviving markers would give it another, puts a marker at one of the lost offsets.

// A Fate is how a transaction ended.
type Fate int8

const (
	stillOpen Fate = iota
	// WasCommitted and WasAborted are known from the ledger and the aborts files.
	WasCommitted
	WasAborted
	// InDoubt is treated as aborted.
	InDoubt
)

func (f Fate) String() string { return [...]string{"open", "committed", "aborted", "in doubt"}[f] }

// A Mend is what salvage does about a producer's transactional batches in [From, Below).
type Mend struct {
	ProducerID  int64
	From, Below Offset
	Fate        Fate
	// Marker is the offset of a new marker that ends them, or -1.
	Marker Offset
	// Dropped says that they needed one and no offset was free, so they are left out.
	Dropped bool

	epoch     int16
	timestamp int64
	losses    int // The number that come before From.
}

// A suspect is one producer's batches since its last marker, parted by the losses between them.
type suspect struct {
	runs []Mend
	end  Offset // Of the marker that follows them, or of the log.
	fate Fate   // What that makes of them.
}

// A mender follows a sweep.
type mender struct {
	log      *InspectedLog
	losses   []stretch
	open     map[int64][]Mend
	suspects []suspect
}

func (m *mender) follow(b batch.Batch) {
	id := b.ProducerID()
	if marker, ok := b.Marker(); ok && marker.Commit {
		m.end(id, b.BaseOffset(), WasCommitted)
	} else if ok {
		m.end(id, b.BaseOffset(), WasAborted)
	} else if joinsTransaction(b) {
		runs := m.open[id]
		if len(runs) == 0 || runs[len(runs)-1].losses < len(m.losses) {
			runs = append(runs, Mend{ProducerID: id, From: b.BaseOffset(), Marker: -1, losses: len(m.losses)})
		}
		run := &runs[len(runs)-1]
		run.Below, run.epoch, run.timestamp = b.NextOffset(), b.ProducerEpoch(), b.MaxTimestamp()
		m.open[id] = runs
	}
}

func (m *mender) end(producerID int64, at Offset, fate Fate) {
	// What follows the last loss is beyond doubt.
	runs := slices.DeleteFunc(m.open[producerID], func(run Mend) bool { return run.losses == len(m.losses) })
	if delete(m.open, producerID); len(runs) > 0 {
		m.suspects = append(m.suspects, suspect{runs, at, fate})
	}
}

// mends is for when the sweep is over.
func (m *mender) mends(end Offset) (mends []Mend) {
	for _, id := range slices.Sorted(maps.Keys(m.open)) {
		m.end(id, end, stillOpen)
	}
	free := slices.Clone(m.losses)
	for _, s := range m.suspects {
		after, below := s.fate, s.end
		for _, run := range slices.Backward(s.runs) {
			run.Fate = m.fate(run, s)
			if want := min(run.Fate, WasAborted); want != after {
				if run.Marker = takeOffset(free[run.losses:], below); run.Marker >= 0 {
					after = want
				}
				run.Dropped = run.Marker < 0
			}
			if below = run.From; run.Marker >= 0 || run.Dropped || run.Fate == InDoubt {
				mends = append(mends, run)
			}
		}
	}
	slices.SortFunc(mends, func(a, b Mend) int { return cmp.Compare(a.From, b.From) })
	return mends
}

// takeOffset uses up the first free offset under below. It returns -1 if there is none.
func takeOffset(free []stretch, below Offset) Offset {
	for i := range free {
		if s := &free[i]; s.base < min(s.next, below) {
			s.base++
			return s.base - 1
		}
	}
	return -1
}

func (m *mender) fate(run Mend, s suspect) Fate {
	known := &m.log.recovery.ledger
	if fate, found := m.recordedAbort(run, s); found {
		return fate
	}
	if first, open := known.producers.open.byProducer[run.ProducerID]; run.From < known.end && (!open || first > run.From) {
		return WasCommitted // It ended, and not with an abort.
	}
	// It was open where the ledger ends, so only a later loss can hold its marker.
	if m.lostWithin(max(run.Below, known.end), s.end) {
		return InDoubt
	}
	return s.fate
}

// recordedAbort asks the aborts files about the markers that could have ended a run.
func (m *mender) recordedAbort(run Mend, s suspect) (_ Fate, found bool) {
	for _, seg := range m.log.recovery.segmentsFrom(run.Below) {
		if seg.base > s.end {
			break
		}
		var next *abort
		err := m.log.eachAbort(seg, run.Below, func(a abort) bool {
			if a.producerID == run.ProducerID {
				next = &a
			}
			return next == nil
		})
		switch {
		case next != nil && next.first < run.Below:
			return WasAborted, true
		case next != nil:
			return WasCommitted, true // The producer began another transaction, and aborted none before it.
		case err != nil && (m.lostWithin(max(run.Below, seg.base), min(seg.next, s.end)) || s.fate == WasAborted && s.end < seg.next):
			return InDoubt, true
		}
	}
	return stillOpen, false
}

func (m *mender) lostWithin(from, below Offset) bool {
	return slices.ContainsFunc(m.losses, func(s stretch) bool { return max(s.base, from) < min(s.next, below) })
}
