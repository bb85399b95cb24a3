package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

var (
	stalled = simio.Fault{Stall: true}
	slowed  = simio.Fault{Delay: 100 * time.Millisecond}
	// longSessions keep a node that is cut off from being fenced.
	longSessions = sim.Settings{"broker.session.timeout.ms": "20000"}
)

func TestHighWatermarkWaitsForTheFollowersSync(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		sync := s.third.Inject(simio.Fault{Ops: simio.Sync, Path: "/journals/", Stall: true})
		call := pending(s.p, batchOf("b"))
		wantUnanswered(t, s.Cluster, call)
		want(t, "syncs that the follower has begun", sync.Hits(), 1)
		want(t, "the high watermark", s.p.Fetch(0).End, 1)

		sync.Lift()
		_, err := s.p.Outcome(s.Await(call), "b")
		wantErr(t, "the produce", err, nil)
		s.p.WantOnEveryReplica("a", "b")
	})
}

func TestProduceThatWaitsForAFollowerTimesOut(t *testing.T) {
	staged(t, patient, minTwo, func(t *testing.T, s *stage) {
		s.cutOff(s.third)
		req := s.p.ProduceRequest(sim.AcksAll, s.p.Encode(batchOf("a")))
		req.TimeoutMillis = 6000
		call := s.first.Dial().Start(req)
		_, err := s.p.Outcome(s.Await(call), "a")
		wantErr(t, "the produce", err, kerr.RequestTimedOut)
		wantAbout(t, "the answer", call.Took, 6*time.Second)
		s.Heal()
		s.p.Produce(sim.AcksAll, "b")
		s.p.WantOnEveryReplica("a", "b")
	})
}

func TestFollowersSyncOverlapsTheLeaders(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		lift := onData(s.first, stalled)
		syncs := s.second.Inject(simio.Fault{Ops: simio.Sync, Path: "/journals/"})
		call := pending(s.p, batchOf("b"))
		wantUnanswered(t, s.Cluster, call)
		want(t, "the follower has synced", syncs.Hits() > 0, true)
		want(t, "the high watermark", s.p.Fetch(0).End, 1)
		lift()
		s.Await(call)
	})
}

// KIP-497.
func TestJoinerCountsBeforeTheLeaderHearsOfIt(t *testing.T) {
	staged(t, longSessions, minOne, func(t *testing.T, s *stage) {
		s.p.MoveTo(s.first, s.second)
		s.second.Stop()
		s.p.Produce(sim.AcksAll, "a")
		s.OnChange = func(p *sim.Partition, _ metadata.Partition) {
			if p.InSync(s.second) {
				s.OnChange = nil
				s.CutFromPeers(s.first)
			}
		}
		s.second.Start()
		s.RunUntil("the joiner's admission", s.p.AllInSync)

		wantUnanswered(t, s.Cluster, pending(s.p, batchOf("doomed")))
		want(t, "the ISR that the leader knows", len(s.first.Image().Topic("orders").Partitions[0].ISR), 1)
		s.first.PowerCut()
		s.RunUntil("the joiner to lead", func() bool { return s.p.Leader() == s.second })
		s.p.Produce(sim.AcksAll, "b")
		s.Heal()
		s.first.Start()
		s.p.WantOnEveryReplica("a", "b")
	})
}

// KIP-903.
func TestLateProposalDoesNotAdmitAWipedJoiner(t *testing.T) {
	staged(t, longSessions, minOne, func(t *testing.T, s *stage) {
		s.p.MoveTo(s.first, s.second)
		s.second.Stop()
		s.p.Produce(sim.AcksAll, "a")
		s.Separate(s.first, s.second)
		s.second.Start()
		s.RunFor(100 * time.Millisecond)

		s.Cut(s.first.Machine, s.controller.Machine)
		s.Mend(s.first.Machine, s.second.Machine)
		s.Mend(s.second.Machine, s.first.Machine)
		s.RunFor(time.Second) // It catches up, and the proposal waits in the network.
		s.Separate(s.first, s.second)
		s.second.Kill()
		s.RunFor(100 * time.Millisecond)
		s.second.Wipe()
		s.second.Start()

		s.Mend(s.first.Machine, s.controller.Machine)
		want(t, "the empty replica joined", s.Within(3*time.Second, func() bool { return s.p.InSync(s.second) }), false)
		s.Heal()
		s.p.WantOnEveryReplica("a")
		wantWhole(t, s.Cluster)
	})
}

// KIP-966.
func TestLastReplicaStandingMayComeBackEmpty(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		s.second.Stop()
		s.p.Produce(sim.AcksAll, "b")
		s.third.Stop()
		s.awaitISR(s.first)

		s.first.Wipe()
		s.StartAll(s.first, s.second)
		wantLeaderless(t, s.Cluster, s.p) // One is empty, and the other lacks "b".
		s.third.Start()
		s.p.Produce(sim.AcksAll, "c")
		s.p.WantOnEveryReplica("a", "b", "c")
		wantWhole(t, s.Cluster)
	})
}

func TestBelowTheMinimumNothingIsCommitted(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		s.second.Stop()
		lift := onData(s.third, stalled)
		waiting := pending(s.p, batchOf("b"))
		s.awaitISR(s.first)
		_, err := s.p.Outcome(s.Await(waiting), "b")
		wantErr(t, "the produce that was waiting", err, kerr.NotEnoughReplicasAfterAppend)

		wantErr(t, "a new produce", produceErr(s.p, "refused"), kerr.NotEnoughReplicas)
		s.p.Produce(sim.AcksOne, "c")
		s.RunFor(time.Second)
		want(t, "the high watermark", s.p.Fetch(0).End, 1)

		lift()
		s.second.Start()
		s.p.Produce(sim.AcksAll, "d")
		s.p.WantOnEveryReplica("a", "b", "c", "d")
	})
}

func TestSlowFollowerLeavesAndReturnsButNeverBelowTheMinimum(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		_, stop := trickle(s.Cluster, s.p)
		liftThird := onData(s.third, slowed)
		want(t, "it left within seconds", s.Within(5*time.Second, func() bool { return !s.p.InSync(s.third) }), true)
		s.awaitISR(s.first, s.second)
		if wait := took(s.Cluster, func() { s.p.Produce(sim.AcksAll, "quick") }); wait >= slowed.Delay {
			t.Fatalf("a produce still took %v", wait)
		}

		liftSecond := onData(s.second, slowed)
		want(t, "the ISR fell below the minimum", s.Within(6*time.Second, func() bool { return len(s.p.State().ISR) < 2 }), false)
		liftSecond()
		liftThird()
		s.RunUntil("full ISR", s.p.AllInSync)
		stop()
		wantWhole(t, s.Cluster)
	})
}

func TestSlowLeaderResignsAndEvictsNobody(t *testing.T) {
	for name, fault := range map[string]simio.Fault{"slow": slowed, "stalled": stalled} {
		t.Run(name, func(t *testing.T) {
			staged(t, nil, minTwo, func(t *testing.T, s *stage) {
				s.OnChange = func(p *sim.Partition, _ metadata.Partition) {
					want(t, "the followers are in sync", p.InSync(s.second) && p.InSync(s.third), true)
				}
				_, stop := trickle(s.Cluster, s.p)
				lift := onData(s.first, fault)
				want(t, "it resigned within seconds", s.Within(5*time.Second, func() bool { return s.p.Leader() != s.first }), true)
				s.p.Produce(sim.AcksAll, "served by another")
				stop()
				lift()
				s.RunUntil("the lead to come back", func() bool { return s.p.Leader() == s.first })
				s.OnChange = nil
				wantWhole(t, s.Cluster)
			})
		})
	}
}

func TestCatchUpIsThrottledAndLiveTrafficIsNot(t *testing.T) {
	staged(t, sim.Settings{"replica.fetch.bytes": "16KiB"}, minTwo, func(t *testing.T, s *stage) {
		const rate, backlog = 100_000, 300_000
		s.p.MoveTo(s.first, s.second)
		s.SetEverywhere("leader.replication.throttled.rate", "100000")
		var values []string
		if wait := took(s.Cluster, func() { values = fill(s.Cluster, s.p, 30, backlog/30) }); wait > time.Second {
			t.Fatalf("in-sync replicas took %v", wait)
		}

		wait := took(s.Cluster, func() { s.p.MoveTo(s.first, s.second, s.third) })
		if due := backlog / rate * time.Second; wait < due*3/4 || wait > 3*due { // A node's rate is shared among its two shards.
			t.Fatalf("catching up took %v, want about %v", wait, due)
		}
		s.p.WantOnEveryReplica(values...)
	})
}

func TestReassignmentUnderLoadMovesTheFiles(t *testing.T) {
	staged(t, nil, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		reader := sim.NewReader(s.p.At(0), "")
		_, stop := trickle(s.Cluster, s.p)
		for _, replicas := range [][]*sim.Broker{{s.first, s.second}, {s.third, s.controller}, {s.second, s.first, s.third}} {
			s.RunFor(500 * time.Millisecond)
			s.p.MoveTo(replicas...)
			s.RunUntil("the old files to go", func() bool {
				return !slices.ContainsFunc(s.Others(replicas...), func(b *sim.Broker) bool { return len(s.p.SegmentsOn(b)) > 0 })
			})
		}
		stop()
		reader.CatchUp()
		wantWhole(t, s.Cluster)
	})
}
