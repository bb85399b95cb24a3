package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// relayTimeout is how long a node waits for another's answer before it connects again.
const relayTimeout = 10 * time.Second

// lateRequests lives a transaction. It returns copies of its requests, and more that it never sent.
func (d *desk) lateRequests(fate sim.Fate) []kmsg.Request {
	d.write(d.p, "first")
	d.consume(1)
	late := slices.Concat(d.tx.Current.Requests, []kmsg.Request{
		d.tx.ProduceRequest(d.p, 0, "late"), d.tx.ProduceRequest(d.q, 0, "late"), d.tx.OffsetsRequest(d.g, nil, d.q.At(99)),
		d.tx.EndRequest(sim.Committed), d.tx.EndRequest(sim.Aborted),
	})
	d.tx.End(fate)
	return late
}

// V1 tells transactions apart only by a new epoch, which a client takes when it has given up on a request.
func TestEachRequestDeliveredOneTransactionLateChangesNothing(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atADesk(t, func(t *testing.T, d *desk) {
			late := d.lateRequests(sim.Aborted)
			if d.tx.Version == sim.V1 {
				d.tx.Init()
			}
			d.write(d.p, "a")
			d.write(d.q, "b")
			d.consume(2)
			for _, req := range late {
				wantFenced(t, "a late "+kmsg.NameForKey(req.Key()), d.deliver(req))
			}
			d.wantStillOpen(d.q, 0)
			d.tx.End(fate)
			d.wantInTheEnd(d.p, ifCommitted(fate, "a")...)
			d.wantVisible(d.q, ifCommitted(fate, "b")...)
			want(t, "the offset that came late", d.g.Offsets()[1], sim.NoOffset)
		})
	})
}

// A late AddPartitionsToTxn does begin a transaction in V1, but one that its coordinator knows of and ends.
func TestRequestsDeliveredAfterTheirTransactionLeaveNothingHanging(t *testing.T) {
	atADesk(t, func(t *testing.T, d *desk) {
		late := d.lateRequests(sim.Aborted)
		d.AwaitTransactions()
		end := d.p.End()
		for _, req := range slices.Backward(late) {
			err := d.deliver(req)
			if key := kmsg.Key(req.Key()); key == kmsg.Produce && err != nil {
				wantOutside(t, "a late write", err)
			}
		}
		want(t, "records written late", d.p.End()+d.q.End(), end)
		d.wantInTheEnd(d.p)
		want(t, "the offsets", [2]int64(d.g.Offsets()), [2]int64{sim.NoOffset, sim.NoOffset})
	})
}

func TestLateBatchOfAnEarlierTransactionIsNotStoredAgain(t *testing.T) {
	atADesk(t, func(t *testing.T, d *desk) {
		d.write(d.p, "doomed")
		requests := d.tx.Current.Requests
		d.tx.End(sim.Aborted)
		d.write(d.p, "a")
		wantOneOf(t, "the copy", d.deliver(requests[len(requests)-1]), nil, kerr.InvalidProducerEpoch)
		d.tx.End(sim.Committed)
		d.wantInTheEnd(d.p, "a")
	})
}

// The coordinator gives up on a connection and sends the markers again on a new one. The
// first copies arrive in the middle of the next transaction.
func TestLateCopyOfAMarkerDoesNotEndTheNextTransaction(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atABranch(t, nil, func(t *testing.T, b *branch) {
			b.write(b.q, "connects the nodes")
			b.tx.End(sim.Committed)
			b.write(b.p, "a")
			b.consume(1)
			b.Stall(b.coordinator.Machine, b.first.Machine)
			b.tx.End(fate)
			wantAbout(t, "the second attempt", took(b.Cluster, b.NewConsumer(sim.ConsumerConfig{Committed: true}, b.p).CatchUp), relayTimeout-time.Second/2)

			b.write(b.p, "b")
			b.consume(2)
			b.Heal()
			b.wantStillOpen(b.p, 2)
			b.tx.End(opposite(fate))
			b.wantInTheEnd(b.p, append(ifCommitted(fate, "a"), ifCommitted(opposite(fate), "b")...)...)
		})
	})
}

func TestMarkerOfADeposedCoordinatorDoesNotEndTheNextTransaction(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.write(b.q, "connects the nodes")
		b.tx.End(sim.Committed)
		b.write(b.p, "doomed")
		b.consume(1)
		b.Cut(b.coordinator.Machine, b.first.Machine)
		b.tx.End(sim.Aborted)
		b.tx.Home().MoveTo(b.second)

		b.write(b.p, "a")
		b.consume(2)
		b.stage.elect(b.second) // A new epoch's leader knows only what its log says.
		b.stage.elect(b.first)
		b.Heal()
		b.wantStillOpen(b.p, 2)
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, "a")
		want(t, "the offset", b.g.Offsets()[0], 2)
	})
}

// The old coordinator still has clients, and all that it knows is the transaction before.
func TestDeposedCoordinatorGivesNoFinalAnswer(t *testing.T) {
	amongEquals(t, nil, func(t *testing.T, d *desk) {
		old := d.tx.Home().Leader()
		d.CutFromPeers(old)
		d.RunUntil("a successor", func() bool { return d.tx.Home().Leader() != old })
		d.tx.Disconnect()
		d.write(d.p, "doomed")
		for _, call := range []*sim.Call{old.Dial().Start(d.tx.EndRequest(sim.Committed)), old.Dial().Start(d.tx.EndRequest(sim.Aborted))} {
			err := kerr.ErrorForCode(d.Await(call).(*kmsg.EndTxnResponse).ErrorCode)
			wantOneOf(t, "the old coordinator's answer", err, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress)
		}
		d.Heal()
		d.tx.End(sim.Aborted)
		d.wantInTheEnd(d.p, "a")
	})
}

// The coordinator has agreed to a write and to offsets, and its markers overtake those answers.
func TestEnlistmentThatAMarkerOvertakesOpensNothing(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.write(b.q, "connects the nodes")
		if b.tx.Version == sim.V1 {
			wantErr(t, "AddPartitionsToTxn", b.deliver(b.tx.AddRequest(b.p)), nil)
			wantErr(t, "AddOffsetsToTxn", b.deliver(b.tx.AddOffsetsRequest(b.g)), nil)
		}
		b.Stall(b.coordinator.Machine, b.first.Machine)
		write := b.first.Dial().Start(b.tx.ProduceRequest(b.p, 0, "late"))
		offsets := b.g.Start(b.tx.OffsetsRequest(b.g, nil, b.p.At(7)))
		wantUnanswered(t, b.Cluster, write)
		b.tx.End(sim.Aborted)
		b.AwaitTransactions()
		want(t, "the markers came first", b.p.End() == 1 && !write.Done && !offsets.Done, true)

		b.Heal()
		wantOutside(t, "the write", produceCode(b.Await(write)))
		wantOutside(t, "the offsets", b.g.Await(offsets))
		want(t, "the end", b.p.End(), 1)
	})
}
