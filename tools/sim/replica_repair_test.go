package sim_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"millrace/coordinator/metadata"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

func TestDamagedReplicaIsRepairedFromAHealthyOne(t *testing.T) {
	for name, damage := range map[string]func(*sim.Broker, []string){
		"segment missing": func(b *sim.Broker, segments []string) { b.RemoveFile(segments[0]) },
		"segment short":   func(b *sim.Broker, segments []string) { shorten(b, segments[len(segments)-1]) },
		"disk wiped":      func(b *sim.Broker, _ []string) { b.Wipe() },
	} {
		t.Run(name, func(t *testing.T) {
			trios(t, nil, func(t *testing.T, c *sim.Cluster) {
				p := c.CreateOn("orders", c.Brokers, tinySegments)
				values := fill(c, p, 8, 1500)
				for _, b := range c.Brokers { // In the end no original is left.
					b.Stop()
					damage(b, p.SegmentsOn(b))
					b.Start()
					values = append(values, fill(c, p, 1, 1500)...)
					p.WantOnEveryReplica(values...)
					c.Settle()
				}
				wantWhole(t, c)
			})
		})
	}
}

// It is back before anyone has missed it, so it is still the leader on record.
func TestWipedLeaderNeverLeadsEmpty(t *testing.T) {
	staged(t, longSessions, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		s.first.Wipe()
		s.first.Start()
		s.p.Produce(sim.AcksAll, "b")
		s.p.WantOnEveryReplica("a", "b")
		wantWhole(t, s.Cluster)
	})
}

func TestLeaderThatFindsRotPassesNoneOnAndIsRepaired(t *testing.T) {
	staged(t, bypassAll, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		s.p.MoveTo(s.first, s.second)
		values := fill(s.Cluster, s.p, 8, 1500)
		want(t, "a bit was flipped", s.first.RotRecord(s.p.Segments()[0]), true)
		s.p.MoveTo(s.first, s.second, s.third)
		want(t, "the operator is told", s.Logged("orders-0 is offline"), true)
		s.p.WantOnEveryReplica(values...)
		wantWhole(t, s.Cluster)
	})
}

func TestFailedDiskCostsItsNodeTheLeadUntilARestart(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		lift := onData(s.first, simio.Fault{Err: syscall.EIO})
		s.p.Produce(sim.AcksAll, "b")
		s.awaitISR(s.second, s.third)
		lift()
		want(t, "it came back by itself", s.Within(3*time.Second, s.p.AllInSync), false)
		cutAndRestart(s.first)
		s.p.WantOnEveryReplica("a", "b")
		wantWhole(t, s.Cluster)
	})
}

func TestOnlyCopyKeepsItsFilesUntilAnElectionIsForced(t *testing.T) {
	staged(t, nil, minOne.With(tinySegments), func(t *testing.T, s *stage) {
		s.p.MoveTo(s.first)
		fill(s.Cluster, s.p, 8, 1500)
		s.first.Stop()
		s.first.RemoveFile(s.p.Segments()[0])
		files := s.first.Contents("/logs/", ".log")
		s.first.Start()
		wantLeaderless(t, s.Cluster, s.p)
		wantUntouched(t, s.first, files)

		wantErr(t, "the election", s.p.Elect(sim.Unclean), nil)
		s.RunUntil("a new log", s.p.AllInSync)
		want(t, "its end", s.p.End(), 0)
	})
}

func TestWipedFounderReplacesItsOldSelfAndTwoFoundNothing(t *testing.T) {
	trios(t, nil, func(t *testing.T, c *sim.Cluster) {
		p := c.CreateOn("orders", c.Brokers)
		p.Produce(sim.AcksAll, "a")
		before, _ := c.Node(2).Image().Broker(1)
		c.Node(1).Wipe()
		c.StartAll()
		c.Settle()
		after, _ := c.Node(2).Image().Broker(1)
		want(t, "it has its old Raft id", after.RaftID == before.RaftID, false)
		p.WantOnEveryReplica("a")

		for _, b := range c.Brokers[:2] {
			b.Wipe()
			wantErr(t, "the start", b.Launch(), nil)
		}
		want(t, "a wiped node started", c.Within(10*time.Second, func() bool { return c.Node(1).Started() || c.Node(2).Started() }), false)
		wantMessage(t, c.Node(3).Ready(), "majority")
	})
}

func TestRecoveryServesEveryCommittedRecordFromOneSurvivor(t *testing.T) {
	trios(t, quickGroups, func(t *testing.T, c *sim.Cluster) {
		topic, survivor := c.CreateTopic("orders", 3), pick(c.Rand(), c.Brokers...)
		elsewhere := c.CreateOn("elsewhere", c.Others(survivor)).Topic()
		g := c.NewGroup("billing", topic)
		g.Commit(topic.Partitions[0].At(2))
		c.Settle()
		_, stop := trickle(c, topic.Partitions...)
		c.RunFor(500*time.Millisecond + time.Duration(c.Rand().IntN(1500))*time.Microsecond)
		for _, b := range c.Others(survivor) {
			b.Wipe()
		}
		survivor.PowerCut()

		plan, err := survivor.Recover(false)
		wantErr(t, "the dry run", err, nil)
		want(t, "nodes to be dropped", len(plan.Dropped), 2)
		for _, loss := range plan.Losses {
			want(t, loss.Topic+" is complete", loss.Kind == metadata.Complete, loss.Topic != elsewhere.Name)
		}
		wantErr(t, "a start", survivor.Launch(), nil)
		want(t, "it started after the dry run", c.Within(3*time.Second, survivor.Started), false)
		survivor.Stop()

		done, err := survivor.Recover(true)
		wantErr(t, "the recovery", err, nil)
		want(t, "it did as it had said", slices.Equal(done.Losses, plan.Losses), true)
		survivor.Start()
		elsewhere.Delete()
		stop()
		c.Verify()

		for _, b := range c.Others(survivor) {
			b.Peers.Voters, b.Peers.Join = nil, survivor.PeerAddr()
			b.Start()
		}
		for _, p := range topic.Partitions {
			p.MoveTo(c.Brokers...)
		}
		wantWhole(t, c)
	})
}
