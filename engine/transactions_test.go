package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

func keyed(p *batch.Producer, key string) batch.Batch {
	builder := batch.Builder{Producer: p}
	builder.Add(batch.Record{Timestamp: 5, Key: []byte(key), Value: []byte("v")})
	return builder.Build()
}

func inTxn(id int64, epoch int16, sequence int32, key string) batch.Batch {
	return keyed(&batch.Producer{ID: id, Epoch: epoch, BaseSequence: sequence, Transactional: true}, key)
}

func aborting(id int64, epoch int16) batch.Batch {
	return batch.Marker{ProducerID: id, ProducerEpoch: epoch}.Batch(7)
}

func committing(id int64, epoch int16) batch.Batch {
	return batch.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: true}.Batch(7)
}

// placed gives batches of one record their offsets.
func placed(offset Offset, batches ...batch.Batch) []batch.Batch {
	for i, b := range batches {
		b.Place(offset+Offset(i), 0)
	}
	return batches
}

// verdict is what a leader would say to b.
func (l *Log) verdict(b batch.Batch) string {
	first, fault := l.CheckSequence(b)
	if m, ok := b.Marker(); ok {
		first, fault = nil, l.CheckMarker(m)
	}
	switch {
	case fault != nil:
		return fault.Err.Message
	case first != nil:
		return "duplicate"
	}
	return "stored"
}

func TestTransactionRules(t *testing.T) {
	marker := func(epoch int16, coordinatorEpoch int32) batch.Batch {
		return batch.Marker{ProducerID: 7, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch}.Batch(1)
	}
	plain := func(epoch int16, sequence int32) batch.Batch {
		return keyed(&batch.Producer{ID: 7, Epoch: epoch, BaseSequence: sequence}, "k")
	}
	l := paperLog()
	for i, step := range []struct {
		batch batch.Batch
		want  string
		open  bool
	}{
		{marker(1, -1), "stored", false}, // A transaction may have written nothing here.
		{inTxn(7, 1, 3, "k"), kerr.OutOfOrderSequenceNumber.Message, false},
		{plain(1, 0), "stored", false},
		{inTxn(7, 1, 1, "k"), "stored", true},
		{plain(1, 2), kerr.InvalidTxnState.Message, true},
		{plain(1, 0), "duplicate", true},
		{marker(0, 4), kerr.InvalidProducerEpoch.Message, true},
		{marker(1, 4), "stored", false},
		{marker(1, 4), "stored", false},
		{inTxn(7, 1, 1, "k"), "duplicate", false}, // In the same epoch the sequence goes on.
		{inTxn(7, 1, 0, "k"), "duplicate", false},
		{inTxn(7, 1, 2, "k"), "stored", true},
		{marker(2, 3), kerr.TransactionCoordinatorFenced.Message, true},
		{marker(2, 5), "stored", false},
		{inTxn(7, 1, 2, "k"), kerr.InvalidProducerEpoch.Message, false},
		{inTxn(7, 2, 3, "k"), kerr.OutOfOrderSequenceNumber.Message, false},
		{inTxn(7, 4, 1, "k"), kerr.OutOfOrderSequenceNumber.Message, false},
		{inTxn(7, 4, 0, "k"), "stored", true},
	} {
		got := l.verdict(step.batch)
		if got == "stored" {
			l.enter(step.batch, 0)
		}
		epoch := l.ProducerStates()[0].Epoch
		if open := l.InTransaction(7, epoch); got != step.want || open != step.open || l.InTransaction(7, epoch+1) {
			t.Fatalf("step %d: %s, open %v; want %s, %v", i, got, open, step.want, step.open)
		}
	}
}

func TestNothingOvertakesTheFirstBatchOfAnEpoch(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, keyed(nil, "k"))...)
	if l.CheckOpening(inTxn(1, 3, 1, "k")) == nil || l.CheckOpening(inTxn(1, 3, 0, "k")) != nil {
		t.Error("an unknown producer need not begin at zero")
	}
	l.Postpone(inTxn(1, 3, 0, "k"))
	if len(l.ProducerStates()) > 0 || l.verdict(aborting(1, 2)) != "stored" {
		t.Error("a batch that was never stored counts")
	}
	r.write(l, placed(1, aborting(1, 4))...)
	l.Postpone(inTxn(1, 5, 0, "k"))
	for _, epoch := range []int16{4, 5} {
		if l.verdict(inTxn(1, epoch, 1, "k")) == "stored" || l.verdict(inTxn(1, epoch, 0, "k")) != "stored" {
			t.Errorf("epoch %d does not begin at zero", epoch)
		}
	}
}

func TestAProducerInATransactionIsNeverForgotten(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1000, 0, 0, "k"))...)
	for id := range int64(50) {
		r.must(r.offer(l, sent(id, 0, 0, l.End())))
	}
	r.settle(l)
	r.world.RunFor(r.cfg.ProducerExpiry + time.Hour)
	r.do(func() { l.Trim(40); l.Expire(l.End()) })
	r.checkpoint(l)
	l = r.powerCycle()
	want := []ProducerState{{ID: 1000, LastTimestamp: 5, CoordinatorEpoch: -1}}
	if got := l.ProducerStates(); !slices.Equal(got, want) || l.StableEnd(l.End()) != 40 {
		t.Fatalf("producers %+v, stable below %d", got, l.StableEnd(l.End()))
	}
	r.write(l, placed(51, committing(1000, 1))...)
	if before, after := l.StableEnd(51), l.StableEnd(52); before != 40 || after != 52 {
		t.Errorf("stable below %d until the marker is committed, and then below %d", before, after)
	}
}

func TestFinishedProducersMakeWayInAFullTable(t *testing.T) {
	r, l := startRig(t, 1)
	store := func(b batch.Batch) {
		t.Helper()
		if got := l.verdict(b); got != "stored" {
			t.Fatalf("producer %d gets %s", b.ProducerID(), got)
		}
		r.until(l, "room", func() bool {
			room, _ := l.Room(len(b))
			if room {
				l.Append(b, 0)
			}
			return room
		})
	}
	limit := int64(r.cfg.MaxProducers)
	for id := range 3 * limit {
		store(inTxn(id, 0, 0, "k"))
		store(committing(id, 1))
	}
	for id := range limit {
		store(inTxn(100+id, 0, 0, "k"))
	}
	if got := l.verdict(inTxn(99, 0, 0, "k")); got != kerr.PolicyViolation.Message {
		t.Errorf("one producer too many gets %s", got)
	}
	for id := range 5 * limit {
		store(aborting(200+id, 1))
	}
	if n := len(l.producers.all); n > 2*r.cfg.MaxProducers || l.producers.open.len() != r.cfg.MaxProducers {
		t.Errorf("%d producers, %d of them in a transaction", n, l.producers.open.len())
	}
}

func TestTruncatingAMarkerGivesItsProducerBackItsEpochAndBatches(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1, 3, 0, "a"), inTxn(1, 3, 1, "b"), aborting(1, 4))...)
	l.StableEnd(2)
	r.checkpoint(l)
	l = r.powerCycle()
	r.truncate(l, 2)
	if !l.InTransaction(1, 3) || l.verdict(inTxn(1, 3, 0, "a")) != "duplicate" || l.verdict(inTxn(1, 3, 2, "c")) != "stored" {
		t.Fatalf("it has %+v", l.ProducerStates())
	}
	r.write(l, placed(2, committing(1, 4))...)
	if got := r.readCommitted(l, &Cursor{}, 0, l.StableEnd(3), 1000); len(got) != 2 {
		t.Errorf("a reader gets %v", got)
	}
}

func TestProducersAreAsOfTheOffsetAsked(t *testing.T) {
	batches := chronicle(placed(0, inTxn(1, 0, 0, "a"), inTxn(2, 0, 0, "b"), committing(2, 0), aborting(1, 1), inTxn(1, 1, 0, "c"), inTxn(2, 0, 1, "d"), committing(1, 2)))
	for end := Offset(1); end <= 7; end++ {
		r, follower := startRig(t, 1)
		leader := r.log(1)
		r.write(leader, batches...)
		r.do(func() { follower.Restart(end - 1) })
		r.truncated(follower)
		r.write(follower, batches[end-1])
		r.do(func() { r.must(follower.AdoptProducers(leader.Producers(end))) })
		r.until(follower, "the checkpoint", follower.Checkpointed)

		follower = r.powerCycle()
		want, got := batches.upTo(end).producers(), follower.ProducerStates()
		if len(got) != len(want) || slices.ContainsFunc(got, func(s ProducerState) bool { return s != want[s.ID] }) {
			t.Errorf("at %d it has %+v; want %+v", end, got, want)
		}
		if got, want := follower.StableEnd(end), max(end-1, batches.stableEnd(end)); got != want {
			t.Errorf("at %d it is stable below %d; want %d", end, got, want)
		}
	}
}

func TestAdoptionEndsATransactionWhoseCommitMarkerWasCompactedAway(t *testing.T) {
	r, follower := startRig(t, 1)
	batches := chronicle(placed(0, inTxn(1, 0, 0, "a"), committing(1, 1), keyed(nil, "a")))
	r.write(follower, batches[0], batches[2])
	r.do(func() { r.must(follower.AdoptProducers(batches.state(3))) })
	if got := r.readCommitted(follower, &Cursor{}, 0, follower.StableEnd(3), 1000); len(got) != 2 || follower.InTransaction(1, 1) {
		t.Errorf("a reader gets %v", got)
	}
}

func TestALogWithoutTransactionsAllocatesNothingForThem(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, series(recipe{}, 20, 1)...)
	var cursor Cursor
	scratch, next := make([]byte, 32<<10), sent(1, 0, 0, 0)
	r.do(func() {
		paper := paperLog()
		paper.enter(next, 0)
		if n := testing.AllocsPerRun(50, func() {
			records, found := l.Read(&cursor, Request{Below: l.StableEnd(20), MaxBytes: 1 << 20, ReadCommitted: true, Scratch: scratch})
			if !found || records.Next != 20 || records.Aborted != nil {
				t.Errorf("found %v, up to %d, with %v", found, records.Next, records.Aborted)
			}
			records.Release(r.loop)
			paper.CheckSequence(next)
			paper.enter(next, 0)
		}); n > 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
