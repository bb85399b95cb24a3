package txn

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio"
	"millrace/replication"
)

func TestNothingIsToldBeforeItIsCommitted(t *testing.T) {
	r := newRig(t)
	p := r.begin(0)
	r.holdCommits = true
	ended, repeated := r.wantHeld(r.end(p, commit2)), r.wantHeld(r.end(p, commit2))
	r.c.List(everything, func(_ []Listed, err *kerr.Error) {
		if err != kerr.NotCoordinator {
			t.Errorf("List got %v", err)
		}
	})
	if r.describe(testID).State != "" || len(r.written) > 0 {
		t.Error("the outcome is out")
	}
	r.failOver(0)
	r.want(ended, kerr.NotCoordinator)
	r.want(repeated, kerr.NotCoordinator)
	r.wantState("Ongoing")
}

func TestCoordinatorThatCannotCommitGivesNoFinalAnswer(t *testing.T) {
	for name, ask := range map[string]func(*rig, Producer) *reply{
		"repeated commit": func(r *rig, p Producer) *reply { return r.end(p, commit1) },
		"wrong state":     func(r *rig, p Producer) *reply { return r.end(p, commit2) },
		"later epoch":     func(r *rig, p Producer) *reply { return r.init(p.plus(1)) },
		"unknown id":      func(r *rig, p Producer) *reply { return r.addTo("other", p, 0) },
		"not added":       func(r *rig, p Producer) *reply { return r.enlist(p, 0, false) },
		"fenced verify":   func(r *rig, p Producer) *reply { return r.enlist(p.plus(1), 0, false) },
		"fenced add":      func(r *rig, p Producer) *reply { return r.enlist(p.plus(1), 0, true) },
		"added before":    func(r *rig, _ Producer) *reply { return r.addTo("open", Producer{ID: firstID + 1}, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.begin(0)
			r.want(r.end(p, commit1), nil)
			r.want(r.addTo("open", r.want(r.initID("open", NoProducer), nil), 0), nil)
			r.pass(time.Second)
			r.holdCommits = true
			got := r.wantHeld(ask(r, p))
			r.failOver(0)
			r.want(got, kerr.NotCoordinator)
		})
	}
}

func TestBusyProducerCostsTwoRecordsATransaction(t *testing.T) {
	for _, slowMarkers := range []bool{false, true} {
		r := newRig(t, func(r *rig) { r.holdMarkers = slowMarkers })
		p := r.want(r.init(NoProducer), nil)
		for serial := replication.Serial(1); serial <= 5; serial++ {
			replies := make([]reply, 20)
			for i := range replies {
				r.c.Enlist(r.enlistment(p, int32(i), true), replies[i].gotSerial)
			}
			r.pass(0)
			r.answerMarkers(nil)
			r.pass(0)
			for i := range replies {
				if r.want(&replies[i], nil); replies[i].serial != serial {
					t.Fatalf("serial %d in transaction %d", replies[i].serial, serial)
				}
			}
			p = r.want(r.end(p, commit2), nil)
			r.pass(completionLinger / 2)
		}
		if len(r.log) != 1+2*5 {
			t.Errorf("%d records", len(r.log))
		}
	}
}

func TestHeldRequestsAreBounded(t *testing.T) {
	r := newRig(t, func(r *rig) { r.holdMarkers = true })
	p := r.begin(0)
	r.want(r.end(p, commit1), nil)
	replies := make([]reply, maxHeld)
	for i := range replies {
		r.c.Add(testID, p, r.partitions(1), replies[i].gotError)
	}
	r.pass(time.Second)
	r.want(r.add(p, 1), kerr.ConcurrentTransactions)
	r.want(r.end(p, commit1), nil)
	r.wantHeld(&replies[maxHeld-1])
	r.pass(maxHold - time.Second)
	r.want(&replies[maxHeld-1], kerr.ConcurrentTransactions)

	held := r.wantHeld(r.add(p, 1))
	r.failOver(0)
	r.want(held, kerr.NotCoordinator)
}

func TestVerifyAdmitsOnlyTheOngoingTransactionsPartitions(t *testing.T) {
	r := newRig(t, func(r *rig) { r.holdMarkers = true })
	p := r.want(r.init(NoProducer), nil)
	r.want(r.enlist(p, 0, false), kerr.TransactionAbortable)
	r.want(r.add(p, 2, 0, 2), nil)
	records := len(r.log)
	if r.want(r.enlist(p, 0, false), nil); len(r.log) != records {
		t.Error("verifying wrote a record")
	}
	r.want(r.add(p, 2), nil)
	r.want(r.enlist(p, 1, false), kerr.TransactionAbortable)
	r.want(r.enlist(p.plus(1), 0, false), kerr.ProducerFenced)
	r.want(r.enlist(p, 5000, true), kerr.CoordinatorNotAvailable)

	r.want(r.end(p, abort1), nil)
	r.wantHeld(r.add(p, 0))
	r.want(r.enlist(p, 0, false), kerr.TransactionAbortable) // It must not wait, and join the next.
}

func TestMarkersAreRepeatedUntilEachIsWritten(t *testing.T) {
	const partitions = 2*maxMarkersInFlight + 1
	r := newRig(t, func(r *rig) { r.holdMarkers = true })
	r.want(r.end(r.begin(upTo(partitions)...), commit2), nil)
	r.answerMarkers(nil)
	if got := r.describe(testID); len(got.Topics[0].Partitions) != partitions-maxMarkersInFlight {
		t.Errorf("%d partitions lack their marker", len(got.Topics[0].Partitions))
	}
	for range 20 {
		if len(r.attempts) != maxMarkersInFlight {
			t.Fatalf("%d markers are in flight", len(r.attempts))
		}
		r.answerMarkers(kerr.NotLeaderForPartition)
		r.pass(longestBackoff)
	}
	r.wantState("PrepareCommit")
	r.holdMarkers = false
	r.pass(longestBackoff)
	if got := r.c.entries[testID]; got.state != completeCommit || got.activity != nil || len(r.written) != partitions {
		t.Errorf("%v after %d markers", got.state, len(r.written))
	}
}

func TestSuccessorFinishesAPreparedTransaction(t *testing.T) {
	r := newRig(t, func(r *rig) { r.holdMarkers = true })
	p := r.begin(0, 1)
	r.want(r.end(p, commit2), nil)
	r.failOver(0)
	r.answerMarkers(kerr.NotLeaderForPartition) // To the one that is closed.
	r.holdMarkers = false
	r.pass(time.Second)
	if len(r.written) != 2 || r.written[1].CoordinatorEpoch != 1 || r.written[1].Serial != 1 || r.c.entries[testID].state != completeCommit {
		t.Errorf("the markers are %+v", r.written)
	}
}

func TestTransactionTimesOutOnTimeAndItsProducerGoesOn(t *testing.T) {
	for name, resume := range map[string]func(*rig, Producer) *reply{
		"abort": func(r *rig, p Producer) *reply { return r.end(p, abort2) },
		"init":  (*rig).init,
	} {
		for epoch, next := range map[int16]Producer{3: {7, 4}, finalEpoch: {ID: firstID}} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t)
				p := r.startAt(epoch)
				r.want(r.add(p, 0), nil)
				r.pass(timeout / 2)
				r.want(r.add(p, 1), nil)
				r.failOver(0)
				r.pass(timeout / 2) // The successor knows the start only to the millisecond.
				r.wantState("Ongoing")
				if r.pass(time.Millisecond); len(r.written) != 2 || r.written[0].Commit {
					t.Fatalf("the markers are %+v", r.written)
				}
				r.want(r.end(p, commit2), kerr.InvalidTxnState)
				r.wantProducer(resume(r, p), next)
			})
		}
	}
}

func TestClockThatGoesBackCannotPostponeATimeoutForLong(t *testing.T) {
	r := newRig(t)
	r.begin(0)
	r.skew = -time.Hour
	r.failOver(0)
	r.pass(timeout)
	r.wantState("CompleteAbort")
}

func TestOwnWorkIsRetried(t *testing.T) {
	r := newRig(t, func(r *rig) { r.holdMarkers = true })
	p := r.startAt(finalEpoch)
	r.want(r.add(p, 0), nil)
	refuseFor := func(d time.Duration, err **kerr.Error) {
		*err = kerr.CoordinatorNotAvailable
		r.pass(d)
		*err = nil
	}
	refuseFor(2*timeout, &r.idErr)
	refuseFor(timeout, &r.appendErr)
	if r.pass(retryDelay); len(r.attempts) != 1 {
		t.Fatalf("the timeout sent %+v", r.attempts)
	}
	r.answerMarkers(nil)
	refuseFor(time.Second, &r.appendErr)
	if r.pass(retryDelay); r.c.entries[testID].state != completeAbort {
		t.Fatal("the abort did not complete")
	}
	refuseFor(idExpiry+time.Second, &r.appendErr)
	if r.pass(retryDelay); len(r.c.entries) > 0 || r.loop.Turn() != netio.Forever {
		t.Error("the id, or a timer, is left")
	}
}
