package engine

import (
	"cmp"
	"maps"
	"slices"

	"millrace/engine/batch"
)

// A chronicle is every batch that a partition has taken and kept, uncompacted and untrimmed.
// Its answers are worked out afresh each time, in the plainest way.
type chronicle []batch.Batch

func (c chronicle) upTo(end Offset) chronicle {
	return slices.DeleteFunc(slices.Clone(c), func(b batch.Batch) bool { return b.NextOffset() > end })
}

// markerOf finds the marker that ends the transaction of batch i, or nil.
func (c chronicle) markerOf(i int) batch.Batch {
	for _, b := range c[i+1:] {
		if b.Control() && b.ProducerID() == c[i].ProducerID() {
			return b
		}
	}
	return nil
}

func (c chronicle) producers() map[int64]ProducerState {
	states := map[int64]ProducerState{}
	for _, b := range c {
		s, known := states[b.ProducerID()]
		if !known {
			s = ProducerState{ID: b.ProducerID(), CoordinatorEpoch: -1, OpenSince: -1}
		}
		if !known || s.Epoch != b.ProducerEpoch() {
			s.Epoch, s.LastSequence = b.ProducerEpoch(), -1
		}
		if m, ok := b.Marker(); ok {
			s.CoordinatorEpoch, s.OpenSince = m.CoordinatorEpoch, -1
		} else if s.LastSequence = b.BaseSequence() + b.LastOffsetDelta(); b.Transactional() && s.OpenSince < 0 {
			s.OpenSince = b.BaseOffset()
		}
		s.LastTimestamp = b.MaxTimestamp()
		states[s.ID] = s
	}
	delete(states, -1)
	return states
}

func (c chronicle) stableEnd(highWatermark Offset) Offset {
	stable := highWatermark
	for _, s := range c.upTo(highWatermark).producers() {
		if s.OpenSince >= 0 {
			stable = min(stable, s.OpenSince)
		}
	}
	return stable
}

// A sighting is a record that a consumer got.
type sighting struct {
	offset Offset
	key    string
}

func sightings(b batch.Batch, from Offset) (seen []sighting) {
	var checker batch.Checker
	for r, err := range checker.Records(b, 1<<20) {
		if err != nil {
			panic(err)
		}
		if r.Offset >= from && !b.Control() {
			seen = append(seen, sighting{r.Offset, string(r.Key)})
		}
	}
	return seen
}

// committed is what a reader of committed transactions should get of [from, below).
func (c chronicle) committed(from, below Offset) (seen []sighting) {
	for i, b := range c.upTo(below) {
		if b.NextOffset() > from && joinsTransaction(b) {
			if m, _ := c.markerOf(i).Marker(); !m.Commit {
				continue
			}
		}
		seen = append(seen, sightings(b, from)...)
	}
	return seen
}

func latest(seen []sighting) map[string]Offset {
	byKey := map[string]Offset{}
	for _, s := range seen {
		byKey[s.key] = s.offset
	}
	return byKey
}

// sameTable reports whether got is want, less some records whose keys come again.
func sameTable(got, want []sighting) bool {
	return maps.Equal(latest(got), latest(want)) && !slices.ContainsFunc(got, func(s sighting) bool { return !slices.Contains(want, s) })
}

// state is the frame that a leader with all these batches would send.
func (c chronicle) state(end Offset) []byte {
	l := paperLog()
	for _, b := range c {
		l.record(b, 1000)
	}
	return l.Producers(end)
}

// fetchCommitted allows one seek, after which a Read must succeed.
func (r *rig) fetchCommitted(l *Log, c *Cursor, from, below Offset, maxBytes int) (records Records) {
	r.t.Helper()
	found := false
	r.awaitDescriptor(l)
	r.call("a seek", func(done func()) {
		read := func() {
			if l.Err() == nil {
				records, found = l.Read(c, Request{From: from, Below: below, MaxBytes: maxBytes, AtLeastOne: true, ReadCommitted: true, Scratch: make([]byte, 32<<10)})
			}
		}
		if read(); found {
			done()
		} else {
			l.SeekCommitted(c, from, func() { read(); done() })
		}
	})
	if r.must(l.Err()); !found || records.Next > below {
		r.fatalf("a read of [%d, %d) in %s ends at %d; found: %v", from, below, l, records.Next, found)
	}
	return records
}

// readCommitted filters each answer on its own, as Kafka's consumer does.
func (r *rig) readCommitted(l *Log, c *Cursor, from, below Offset, maxBytes int) (seen []sighting) {
	r.t.Helper()
	for from < below {
		records := r.fetchCommitted(l, c, from, below, maxBytes)
		if records.Size() == 0 { // Only a gap is left.
			break
		}
		aborted, dropping := records.Aborted, map[int64]bool{}
		if !slices.IsSortedFunc(aborted, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) }) {
			r.fatalf("unsorted: %v", aborted)
		}
		for rest := batch.Batch(r.consume(&records)); len(rest) > 0; rest = rest[rest.Size():] {
			b := rest[:rest.Size()]
			for ; len(aborted) > 0 && aborted[0].First < b.NextOffset(); aborted = aborted[1:] {
				dropping[aborted[0].ProducerID] = true
			}
			if m, ok := b.Marker(); ok && !m.Commit {
				delete(dropping, m.ProducerID)
			} else if !b.Transactional() || !dropping[b.ProducerID()] {
				seen = append(seen, sightings(b, from)...)
			}
		}
		if from = records.Next; len(aborted) > 0 {
			r.fatalf("%v begin above the answer, which ends at %d", aborted, from)
		}
	}
	return seen
}
