package engine

import (
	"bytes"
	"slices"
	"testing"

	"millrace/engine/batch"
)

func sent(id int64, epoch int16, sequence int32, at Offset) batch.Batch {
	return recipe{base: at, producer: &batch.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}}.build()
}

func TestAFollowerAdoptsTheBatchesThatItNeverGot(t *testing.T) {
	r, follower := startRig(t, 1)
	leader := r.log(1)
	batches := []batch.Batch{sent(1, 0, 0, 0), sent(2, 0, 0, 1), sent(1, 0, 1, 2), sent(2, 1, 0, 3), sent(3, 0, 0, 4), sent(1, 0, 2, 5), sent(1, 0, 3, 6)}
	r.write(leader, batches...)
	r.write(follower, batches[0], batches[1], batches[5])

	adopt := func() (recorded bool) {
		r.do(func() {
			r.must(follower.AdoptProducers(leader.Producers(follower.End())))
			recorded = follower.Checkpointed()
		})
		return recorded
	}
	if adopt() {
		t.Fatal("it is recorded before any checkpoint")
	}
	r.until(follower, "the checkpoint", follower.Checkpointed)
	if !adopt() {
		t.Error("the same state asked for another checkpoint")
	}

	follower = r.powerCycle()
	for _, b := range []batch.Batch{batches[0], batches[2], batches[3], batches[4], batches[5]} {
		if first, fault := follower.CheckSequence(b); first == nil || first.Base != b.BaseOffset() {
			t.Errorf("the retry of offset %d gets %v, %v", b.BaseOffset(), first, fault)
		}
	}
	if first, fault := follower.CheckSequence(batches[6]); first != nil || fault != nil {
		t.Errorf("a batch past its end gets %v, %v", first, fault)
	}
}

func TestAFollowerAdoptsTheEpochsThatAGapHid(t *testing.T) {
	r, follower := startRig(t, 1)
	leader := r.log(1)
	var batches []batch.Batch
	for offset, epoch := range []batch.Epoch{0, 0, 2, 3, 3, 3, 5, 5, 6} {
		batches = append(batches, recipe{base: Offset(offset), epoch: epoch}.build())
	}
	r.write(leader, batches...)
	r.write(follower, batches[0], batches[5], batches[7])
	r.do(func() { leader.Trim(2); r.must(follower.AdoptProducers(leader.Producers(9))) })
	r.until(follower, "the checkpoint", follower.Checkpointed)
	if got, want := r.powerCycle().epochs, (epochHistory{{0, 0}, {2, 2}, {3, 3}, {5, 6}}); !slices.Equal(got, want) {
		t.Errorf("epochs %v; want %v", got, want)
	}
}

func TestAPostponedProducerIsNeitherRecoveredNorKeptByAFollower(t *testing.T) {
	for name, next := range map[string]func(*rig, *Log) *Log{
		"a copy":       func(r *rig, l *Log) *Log { r.write(l, recipe{base: 2}.build()); return l },
		"a truncation": func(r *rig, l *Log) *Log { r.truncate(l, 1); return l },
		"an adoption":  func(r *rig, l *Log) *Log { r.must(l.AdoptProducers(l.Producers(0))); return l },
		"a restart":    func(r *rig, l *Log) *Log { r.checkpoint(l); return r.powerCycle() },
	} {
		r, l := startRig(t, 1)
		r.write(l, series(recipe{}, 2, 1)...)
		l.Postpone(sent(1, 0, 4, 0))
		if _, fault := l.CheckSequence(sent(1, 0, 9, 0)); fault == nil {
			t.Fatal("a later batch overtakes the postponed one")
		}
		if _, fault := next(r, l).CheckSequence(sent(1, 0, 9, 0)); fault != nil {
			t.Errorf("after %s: %s", name, fault.Message)
		}
	}
}

func TestAPostponedBatchHoldsBackOnlyThoseBehindIt(t *testing.T) {
	r, l := startRig(t, 1)
	wantAdmitted := func(id int64, sequence int32, want bool) {
		t.Helper()
		if _, fault := l.CheckSequence(sent(id, 0, sequence, 0)); (fault == nil) != want {
			t.Errorf("sequence %d of producer %d gets %v", sequence, id, fault)
		}
	}
	l.Postpone(sent(1, 0, 11, 0))
	wantAdmitted(1, 11, false)
	wantAdmitted(1, 2e9, false)
	wantAdmitted(1, 0, true)

	other := recipe{}.build()
	r.until(l, "room", func() bool { room, _ := l.Room(len(other)); return room })
	r.do(func() { l.Append(other, 0) })
	l.Postpone(sent(1, 0, 2e9, 0))
	wantAdmitted(1, 2e9, false)
	l.Postpone(sent(2, 0, 11, 0))
	wantAdmitted(2, 12, false)
	wantAdmitted(2, 11, true)
	wantAdmitted(2, 4, true)
	l.Postpone(sent(2, 0, 4, 0))
	wantAdmitted(2, 11, false)
	wantAdmitted(2, 4, true)
}

func TestAFollowerKeepsABoundedNumberOfTheLatestProducers(t *testing.T) {
	r, l := startRig(t, 1)
	for id := range int64(100) {
		r.must(r.offer(l, sent(id, 0, 0, Offset(id))))
		oldest := max(0, id+1-int64(r.cfg.MaxProducers))
		if len(l.producers.all) >= 2*r.cfg.MaxProducers || l.producers.byID[oldest] == nil {
			t.Fatalf("after producer %d it has %d", id, len(l.producers.all))
		}
	}
}

func FuzzAdoptProducers(f *testing.F) {
	follower := func() *Log {
		l := paperLog()
		for i := range int32(7) {
			l.enter(sent(int64(i%2), 0, i/2, 0), 0)
		}
		l.enter(inTxn(2, 0, 0, "a"), 0)
		l.enter(inTxn(3, 0, 0, "b"), 0)
		l.enter(aborting(2, 1), 0)
		l.err = ErrDeleted // It has no checkpoints.
		return l
	}
	whole := follower().Producers(10)
	f.Add(whole)
	for at := range whole {
		f.Add(whole[:at])
		f.Add(bytes.Join([][]byte{whole[:at], whole[at+1:]}, []byte{^whole[at]}))
	}
	f.Fuzz(func(t *testing.T, state []byte) {
		l := follower()
		if err := l.AdoptProducers(state); err != nil && !bytes.Equal(l.Producers(10), whole) {
			t.Fatalf("the table changed, despite %v", err)
		}
		if !l.epochs.possible() || l.LatestEpoch() != 0 {
			t.Fatalf("it took the epochs %v", l.epochs)
		}
		if past := l.producers.unmarked(8); !l.producers.possibleTransactions(l.end) || past.stable(8) > 8 || l.StableEnd(9) > 9 {
			t.Fatalf("it took the transactions %v and %v", l.producers.open.list(), l.producers.endings.all())
		}
		for _, p := range l.producers.all {
			if !p.possible() || p.end() > l.end {
				t.Fatalf("it took %+v", p)
			}
		}
	})
}
