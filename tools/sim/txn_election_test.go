package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// forceBack has a partition's leader go on alone while meanwhile runs, and then forces the
// election of the follower that missed all of it.
func (b *branch) forceBack(p *sim.Partition, follower *sim.Broker, meanwhile func()) {
	leader := p.Leader()
	follower.Stop()
	b.RunUntil("a lone leader", func() bool { return !p.InSync(follower) })
	meanwhile()
	b.RunFor(100 * time.Millisecond)
	leader.Kill()
	follower.Start()
	b.RunUntil("no leader", func() bool { return p.State().Leader < 0 })
	wantErr(b.t, "the election", p.Elect(sim.Unclean), nil)
	b.RunUntil("the follower to lead", func() bool { return p.Leader() == follower })
	leader.Start()
	b.RunUntil("full ISR", p.AllInSync)
	wantErr(b.t, "the way back", p.Elect(sim.Preferred), nil)
	b.Settle()
}

// The coordinator forgets two transactions, of which the partition and the group still hold
// the second. What it confirms from then on must not be taken for something older.
func TestCoordinatorThatWasForcedBackStillEndsItsTransactions(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		if b.tx.Version != sim.V1 {
			return // The lost commit raised the epoch, which is the next test's story.
		}
		b.tx.Home().MoveTo(b.coordinator, b.second)
		b.forceBack(b.tx.Home(), b.second, func() {
			b.write(b.p, "a")
			b.tx.End(sim.Committed)
			b.write(b.p, "b")
			b.consume(2)
		})
		want(t, "the state", b.tx.State(), "Empty")
		b.wantStillOpen(b.p, 2)

		b.addInV1(b.p)
		wantErr(t, "AddOffsetsToTxn", b.deliver(b.tx.AddOffsetsRequest(b.g)), nil)
		b.write(b.p, "c")
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, "a", "b", "c")
		want(t, "the offset", b.g.Offsets()[0], 2)
	})
}

func TestPartitionFencesAnEpochThatAForcedElectionTookBack(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.tx.Home().MoveTo(b.coordinator, b.second)
		b.forceBack(b.tx.Home(), b.second, func() {
			b.tx = b.another(b.tx.ID).Init().Init()
			b.write(b.p, "a")
			b.tx.End(sim.Committed)
		})
		b.tx = b.another(b.tx.ID).Init()
		b.addInV1(b.p)
		wantErr(t, "a write", b.deliver(b.tx.ProduceRequest(b.p, 0, "fenced")), kerr.InvalidProducerEpoch)

		b.tx = b.another("under a new name").Init()
		b.write(b.p, "b")
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, "a", "b")
	})
}

func TestOperatorAbortsWhatAForcedElectionMadeTheCoordinatorForget(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.tx.Home().MoveTo(b.coordinator, b.second)
		b.forceBack(b.tx.Home(), b.second, func() { b.write(b.p, "forgotten") })
		b.p.Produce(sim.AcksAll, "a")
		wantErr(t, "the commit", b.deliver(b.tx.EndRequest(sim.Committed)), kerr.InvalidTxnState)
		b.RunFor(2 * b.tx.Timeout)
		b.wantStillOpen(b.p, 0)

		wantErr(t, "the abort", b.p.ForceAbort(b.p.OpenTransactions()[0]), nil)
		b.tx = b.another(b.tx.ID).Init()
		b.write(b.p, "b")
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, "a", "b")
	})
}

func TestOperatorAbortsWhatLostItsMarkerInAForcedElection(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.write(b.p, "doomed")
		b.p.Produce(sim.AcksAll, "a")
		b.forceBack(b.p, b.second, func() { b.tx.End(sim.Aborted) })
		want(t, "the state", b.tx.State(), "CompleteAbort")
		b.wantStillOpen(b.p, 0)

		wantErr(t, "the abort", b.p.ForceAbort(b.p.OpenTransactions()[0]), nil)
		b.write(b.p, "b")
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, "a", "b")
	})
}

// Reads write no record, so nothing tells the old coordinator of its successor.
func TestDeposedCoordinatorDescribesThePastUntilItHearsOfItsSuccessor(t *testing.T) {
	amongEquals(t, unbalanced, func(t *testing.T, d *desk) {
		old := d.tx.Home().Leader()
		describe := func(b *sim.Broker) kmsg.DescribeTransactionsResponseTransactionState {
			answer := b.Ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{d.tx.ID}})
			return answer.(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
		}
		d.CutFromPeers(old)
		d.RunUntil("a successor", func() bool { return d.tx.Home().Leader() != old })
		successor := d.tx.Home().Leader()
		eventually(t, d.Cluster, "the next transaction", func() bool {
			return successor.Ask(d.tx.AddOffsetsRequest(d.g)).(*kmsg.AddOffsetsToTxnResponse).ErrorCode == 0
		})
		want(t, "the successor's state", describe(successor).State, "Ongoing")
		want(t, "the old coordinator's state", describe(old).State, "CompleteCommit")

		d.Heal()
		eventually(t, d.Cluster, "the old coordinator to step down", func() bool { return describe(old).ErrorCode == kerr.NotCoordinator.Code })
	})
}
