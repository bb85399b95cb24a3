package sim_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func TestACopyOnAReturningDiskIsKeptUntilItsSuccessorIsInSync(t *testing.T) {
	twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) {
		b := c.Broker()
		_, p := onEachDisk(c, "orders", c.Brokers...)
		home := func() bool {
			state := p.SeenBy(b)
			home, _ := state.Home(b.ID)
			return home.Recorded()
		}
		b.Stop()
		old, dead := b.Contents(disk2, "/orders2-", ".log"), killDisk(b, disk2)
		b.Start()
		c.RunUntil("the lost replica to be given up", func() bool { return !home() })
		b.PowerCut()

		dead.Lift()
		p.Produce(sim.AcksAll, "b")
		stall := b.Inject(simio.Fault{Ops: simio.Open, Path: disk1 + "/logs/orders2-", Stall: true})
		b.Start()
		c.RunUntil("a new log to be recorded", home)
		c.RunFor(time.Second)
		want(t, "the old copy is kept", maps.Equal(b.Contents(disk2, "/orders2-", ".log"), old), true)
		want(t, "the new log is in sync", p.InSync(b), false)

		stall.Lift()
		want(t, "the copy that counts", p.AwaitOneCopy(b), disk1)
		c.Settle()
		p.WantOnEveryReplica("a", "b")
		wantWhole(t, c)
	})
}

// rotLast damages a value wherever a broker that is down has it.
func rotLast(b *sim.Broker, value string) {
	for _, file := range slices.Concat(b.Files("/journals/"), b.Files("/logs/", ".log")) {
		if at := bytes.Index(b.ReadFile(file), []byte(value)); at >= 0 {
			b.FlipBit(file, at)
		}
	}
}

func TestALeaderWhoseLastCommitRotsInAnOutageYieldsToAFollower(t *testing.T) {
	for name, before := range map[string][]string{"the first": nil, "a later one": {"a"}} {
		t.Run(name, func(t *testing.T) {
			trios(t, nil, func(t *testing.T, c *sim.Cluster) {
				p, last := c.CreateOn("orders", c.Brokers, minTwo), c.Value(100)
				acknowledged := append(slices.Clone(before), last)
				for _, value := range acknowledged {
					p.Produce(sim.AcksAll, value)
				}
				leader := p.Leader()
				for _, b := range c.Brokers {
					b.PowerCut()
				}
				rotLast(leader, last)
				c.StartAll()
				want(t, "it passed for a torn write", c.Logged("as a torn write"), true)
				if _, err := p.TryProduce(sim.AcksOne, batchOf("early")); err == nil { // The old leader must not take it.
					acknowledged = append(acknowledged, "early")
				}
				c.Settle()
				p.WantOnEveryReplica(acknowledged...)
				wantWhole(t, c)
			})
		})
	}
}

// rotInAnOutage has a record acknowledged, cuts the power of these nodes, and damages the leader's copy.
func rotInAnOutage(c *sim.Cluster, p *sim.Partition, nodes ...*sim.Broker) (last string) {
	last = c.Value(100)
	p.Produce(sim.AcksAll, last)
	for _, b := range nodes {
		b.PowerCut()
	}
	rotLast(p.Leader(), last)
	return last
}

func TestALeaderInDoubtTellsNoReaderWhereItsLogEnds(t *testing.T) {
	staged(t, patient, minTwo, func(t *testing.T, s *stage) {
		last := rotInAnOutage(s.Cluster, s.p, s.first, s.second, s.third)
		s.cutOff(s.first)
		s.StartAll()
		want(t, "the leader", s.p.State().Leader, s.first.ID)

		wantErr(t, "a fetch behind the lost record", s.p.FetchFrom(s.first, 1).Err, kerr.OffsetNotAvailable)
		latest := s.first.Ask(s.p.ListRequest(sim.Latest)).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
		wantErr(t, "the latest offset", kerr.ErrorForCode(latest.ErrorCode), kerr.OffsetNotAvailable)
		end := s.first.Ask(&kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: "orders", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}},
		}}}).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
		wantErr(t, "the end of the epoch", kerr.ErrorForCode(end.ErrorCode), kerr.NotLeaderForPartition)

		s.Heal()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}

func TestALeaderInDoubtLeavesItsHeirASuccessor(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		last := rotInAnOutage(s.Cluster, s.p, s.first, s.second, s.third)
		s.cutOff(s.first)
		s.StartAll()
		s.Heal()
		s.RunUntil("an heir", func() bool { return s.p.State().Leader != s.first.ID })
		heir := s.Node(s.p.State().Leader)
		heir.PowerCut()
		s.RunUntil("its successor", func() bool { return s.p.State().Leader != heir.ID })
		s.RunFor(time.Second)
		heir.Start()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}

func TestAnHeirIsNotLateWhileItsLeaderWaitsForASilentFollower(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		last := rotInAnOutage(s.Cluster, s.p, s.first, s.second, s.third)
		s.cutOff(s.second)
		s.StartAll()
		s.RunUntil("the heir to lead", func() bool { return s.p.State().Leader == s.third.ID })
		s.Heal()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}

func TestACleanStopEndsNoDoubt(t *testing.T) {
	trios(t, nil, func(t *testing.T, c *sim.Cluster) {
		p := c.CreateOn("orders", c.Brokers, minTwo)
		last, leader := rotInAnOutage(c, p, c.Brokers...), p.Leader()
		wantErr(t, "the start without a quorum", leader.Launch(), nil)
		c.RunFor(time.Second)
		leader.Stop()
		c.StartAll()
		c.Settle()
		p.WantOnEveryReplica(last)
	})
}

func TestALoneLeaderInDoubtYieldsToAnEligibleReplica(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		last := s.leadAloneInDoubt()
		s.second.Start()
		s.RunUntil("a second member", func() bool { return s.p.InSync(s.second) })
		s.third.Start()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}
