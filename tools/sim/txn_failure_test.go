package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// loseTail has the first node write something that only it has, drop that, and lead again.
func (b *branch) loseTail(write func()) {
	b.Separate(b.first, b.second)
	write()
	b.RunFor(100 * time.Millisecond)
	b.coordinator.Kill()
	b.stage.elect(b.second)
	b.p.Produce(sim.AcksOne, "instead")
	b.Heal()
	b.p.Produce(sim.AcksAll, "and this")
	b.stage.elect(b.first)
	b.wantStillOpen(b.p, 0)
	want(b.t, "the end, without the marker", b.p.End(), 3)
	b.coordinator.Start()
}

func TestTruncatedMarkerReopensItsTransaction(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atABranch(t, nil, func(t *testing.T, b *branch) {
			b.write(b.p, "a")
			b.loseTail(func() { b.tx.End(fate) })
			b.wantInTheEnd(b.p, append(ifCommitted(fate, "a"), "instead", "and this")...)
		})
	})
}

func TestTruncatedAbortIsForgotten(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.write(b.p, "a")
		b.loseTail(func() { b.first.Try(b.p.AbortRequest(b.p.OpenTransactions()[0])) })
		b.tx.End(sim.Committed)
		b.AwaitTransactions()
		b.p.WantOnEveryReplica("a", "instead", "and this")
	})
}

func TestMarkerWaitsForAReplicaThatStoppedInMidTransaction(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atABranch(t, compacted.With(promptly), func(t *testing.T, b *branch) {
			old, update, last := b.Put("key", 10), b.Put("key", 10), b.Put("other", 10)
			b.p.Produce(sim.AcksAll, old)
			b.write(b.p, update)
			b.second.Stop()
			b.tx.End(fate)
			b.p.Produce(sim.AcksAll, last)
			left := append(append(ifCommitted(fate, update), ifCommitted(opposite(fate), old)...), last)
			eventually(t, b.Cluster, "compaction", func() bool { return slices.Equal(b.p.Stored(), left) })
			b.RunFor(3 * time.Second)

			b.second.Start()
			b.RunUntil("full ISR", b.p.AllInSync)
			b.stage.elect(b.second)
			b.AwaitTransactions()
			eventually(t, b.Cluster, "compaction", func() bool { return slices.Equal(b.p.Stored(), left) })
			b.p.WantOnEveryReplica(left...)
		})
	})
}

func TestCompactionKeepsWhatAnOpenTransactionWouldReplace(t *testing.T) {
	atABranch(t, compacted.With(promptly), func(t *testing.T, b *branch) {
		old := b.Put("key", 10)
		b.p.Produce(sim.AcksAll, old)
		b.write(b.p, b.Tombstone("key"))
		for range 10 {
			b.p.Produce(sim.AcksAll, b.Put("other", 300))
			b.RunFor(200 * time.Millisecond)
		}
		b.tx.End(sim.Aborted)
		b.AwaitTransactions()
		want(t, "the first record", b.p.Verify()[0].Value, old)
	})
}

// A new replica starts after the transaction's first record, and learns of it only from its leader's table.
func TestTransactionWhoseStartIsDeletedStillEndsOnANewReplica(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atABranch(t, nil, func(t *testing.T, b *branch) {
			b.write(b.p, "deleted")
			b.p.Produce(sim.AcksAll, "plain")
			b.write(b.p, "a")
			_, err := b.p.DeleteRecords(1)
			wantErr(t, "DeleteRecords", err, nil)
			b.p.MoveTo(b.stage.controller, b.second)
			b.wantVisible(b.p)
			b.tx.End(fate)
			b.AwaitTransactions()
			b.p.WantOnEveryReplica(append([]string{"plain"}, ifCommitted(fate, "a")...)...)
		})
	})
}

func TestWaitForADeadCoordinatorHoldsUpNoOtherProducer(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		enlisted := b.another("enlisted").Init()
		enlisted.Send(b.p, "a")
		wantErr(t, "a write", enlisted.Flush(), nil)
		b.addInV1(b.p)
		b.coordinator.PowerCut()
		waiting := b.first.Dial().Start(b.tx.ProduceRequest(b.p, 0, "waits"))
		b.RunFor(100 * time.Millisecond)

		b.p.Produce(sim.AcksAll, "b")
		enlisted.Send(b.p, "c")
		wantErr(t, "a write", enlisted.Flush(), nil)
		want(t, "the first write has stopped waiting", waiting.Done, false)
		wantErr(t, "the first write", produceCode(b.Await(waiting)), kerr.NotEnoughReplicas)

		b.coordinator.Start()
		enlisted.End(sim.Committed)
		b.wantInTheEnd(b.p, "a", "b", "c")
	})
}

func (d *desk) addInV1(p *sim.Partition) {
	if d.tx.Version == sim.V1 {
		wantErr(d.t, "AddPartitionsToTxn", d.deliver(d.tx.AddRequest(p)), nil)
	}
}

// The first batch is refused while the coordinator is away. The second finds it back, and must not go first.
func TestBatchesBehindAFailedEnlistmentKeepTheirOrder(t *testing.T) {
	atABranch(t, nil, func(t *testing.T, b *branch) {
		b.write(b.q, "begins the transaction")
		b.addInV1(b.p)
		b.coordinator.Kill()
		values, conn := b.Values(4, 10), b.first.Dial()
		var requests []kmsg.Request
		for i, value := range values {
			requests = append(requests, b.tx.ProduceRequest(b.p, int32(i), value))
		}
		for _, call := range []*sim.Call{conn.Start(requests[0]), conn.Start(requests[1])} {
			wantErr(t, "a batch without a coordinator", produceCode(b.Await(call)), kerr.NotEnoughReplicas)
		}
		b.coordinator.Start()
		b.tx.State()
		wantOneOf(t, "a batch after the gap", produceCode(conn.Ask(requests[2])), kerr.NotEnoughReplicas, kerr.OutOfOrderSequenceNumber)
		want(t, "the end", b.p.End(), 0)

		var calls []*sim.Call
		for _, req := range requests {
			calls = append(calls, conn.Start(req))
		}
		for _, call := range calls {
			wantErr(t, "a retry", produceCode(b.Await(call)), nil)
		}
		b.tx.End(sim.Committed)
		b.wantInTheEnd(b.p, values...)
	})
}

func TestStopAnswersOrDropsEveryHeldRequest(t *testing.T) {
	for name, stopped := range map[string]func(*branch) *sim.Broker{
		"coordinator": func(b *branch) *sim.Broker { return b.coordinator },
		"leader":      func(b *branch) *sim.Broker { return b.first },
	} {
		t.Run(name, func(t *testing.T) {
			atABranch(t, nil, func(t *testing.T, b *branch) {
				b.write(b.p, "a")
				b.Separate(b.first, b.second) // The marker cannot commit, so the next transaction is held.
				b.tx.End(sim.Committed)
				b.tx.Send(b.q, "b")
				b.tx.SendOffsets(b.g, nil, b.p.At(7))
				b.RunFor(100 * time.Millisecond)
				want(t, "the next transaction has got through", b.tx.Flushed(), false)

				stopped(b).Stop()
				b.Heal()
				stopped(b).Start()
				b.tx.End(sim.Committed)
				b.wantInTheEnd(b.p, "a")
				b.wantVisible(b.q, "b")
				for _, p := range []*sim.Partition{b.p, b.q} {
					b.RunUntil("full ISR", p.AllInSync)
					wantOneOf(t, "an election", p.Elect(sim.Preferred), nil, kerr.ElectionNotNeeded)
				}
			})
		})
	}
}

func TestFullDiskDelaysTheEndOfATransactionAndLosesNothing(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		atADesk(t, func(t *testing.T, d *desk) {
			d.write(d.p, "a")
			d.write(d.q, "b")
			d.consume(7)
			d.Broker().LeaveFree(0)
			fillDisk(t, d.Cluster, d.p)
			for produceErr(d.p, d.Value(0)) == nil { // Not even a marker has room.
				want(t, "the disk never filled", d.p.End() > 10_000, false)
			}
			end := d.tx.StartEnd(fate)
			d.wantStillOpen(d.p, 0)

			d.Broker().SetCapacity(1 << 30)
			wantErr(t, "the end", d.tx.Await(end), nil)
			d.wantInTheEnd(d.q, ifCommitted(fate, "b")...)
			want(t, "the offset is committed", d.g.Offsets()[0] == 7, fate == sim.Committed)
		})
	})
}

// A node without power refuses nothing, so only the metadata can tell that a call to it is in vain.
func TestEnlistmentTurnsFromASilentCoordinatorToItsSuccessor(t *testing.T) {
	amongEquals(t, nil, func(t *testing.T, d *desk) {
		d.addInV1(d.p)
		d.tx.Home().Leader().PowerCut()
		write := d.p.Leader().Dial().Start(d.tx.ProduceRequest(d.p, 0, "b"))
		wantPrompt(t, d.Cluster, func() { wantErr(t, "the write", produceCode(d.Await(write)), nil) })
	})
}

func TestMarkerTurnsFromASilentLeaderToItsSuccessor(t *testing.T) {
	amongEquals(t, nil, func(t *testing.T, d *desk) {
		d.write(d.p, "b")
		d.tx.End(sim.Committed)
		d.p.Leader().PowerCut()
		next := d.tx.Home().Leader().Dial().Start(d.tx.AddOffsetsRequest(d.g)) // It is held until the marker is in.
		wantErr(t, "the next transaction", kerr.ErrorForCode(d.Await(next).(*kmsg.AddOffsetsToTxnResponse).ErrorCode), nil)
	})
}
