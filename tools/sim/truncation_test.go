package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/tools/sim"
)

func TestOldLeaderDropsUnreplicatedTail(t *testing.T) {
	trios(t, nil, func(t *testing.T, c *sim.Cluster) {
		p := c.CreatePartition("orders")
		p.Produce(sim.AcksAll, "a")

		old := p.Leader()
		c.CutFromPeers(old)
		p.Produce(sim.AcksOne, "doomed")
		c.RunUntil("new leader", func() bool { return p.Leader() != old })
		p.Produce(sim.AcksAll, "b")

		c.Heal()
		c.RunUntil("full ISR", p.AllInSync)
		p.WantOnEveryReplica("a", "b")
		wantWhole(t, c)
	})
}

// The last epoch of each log is one that the other has never seen, so one question is not enough (KIP-279).
func TestLeadersThatAlternateEndWithEqualLogs(t *testing.T) {
	staged(t, patient.With(unbalanced), minOne, func(t *testing.T, s *stage) {
		s.p.MoveTo(s.first, s.second)
		s.p.Produce(sim.AcksAll, "shared")
		s.Separate(s.first, s.second)
		written := map[*sim.Broker][]string{}
		for range 3 {
			for _, b := range []*sim.Broker{s.second, s.first} {
				s.elect(b)
				tail := s.Values(1+s.Rand().IntN(3), 20)
				s.p.Produce(sim.AcksOne, tail...)
				written[b] = append(written[b], tail...)
			}
		}
		wantErr(t, "the latest offset", s.latestErr(), kerr.OffsetNotAvailable)

		s.Heal()
		s.p.WantOnEveryReplica(append([]string{"shared"}, written[s.first]...)...)
		wantWhole(t, s.Cluster)
	})
}

// The follower's log is long enough, and wrong. Until it has truncated and copied, it has nothing.
func TestDivergedFollowerCountsForNothing(t *testing.T) {
	staged(t, patient.With(unbalanced), minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		s.cutOff(s.first)
		s.p.Produce(sim.AcksOne, s.Values(10, 20)...)
		s.elect(s.second)
		call := pending(s.p, batchOf("b"))

		lift := onData(s.first, stalled)
		s.Heal()
		wantUnanswered(t, s.Cluster, call)
		lift()
		_, err := s.p.Outcome(s.Await(call), "b")
		wantErr(t, "the produce", err, nil)
		s.p.WantOnEveryReplica("a", "b")
	})
}

func TestRecordsInFlightFromAnEarlierEpochAreDropped(t *testing.T) {
	staged(t, patient.With(unbalanced), minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		s.cutOff(s.first)
		s.p.Produce(sim.AcksOne, "doomed") // It waits in the network.
		s.elect(s.second)
		s.p.Produce(sim.AcksOne, "b")

		s.Heal()
		s.p.Produce(sim.AcksAll, "c")
		s.p.WantOnEveryReplica("a", "b", "c")
		wantWhole(t, s.Cluster)
	})
}

// doom leaves records on the first node alone, and hands the lead to the second.
func (s *stage) doom(values ...string) {
	s.cutOff(s.first)
	for _, value := range values {
		s.p.Produce(sim.AcksOne, value)
	}
	s.elect(s.second)
}

// The kernel reads the pages of a sendfile late (KAFKA-18723).
func TestStalledReaderGetsItsBytesAfterATruncation(t *testing.T) {
	staged(t, patient.With(unbalanced, bypassAll), minTwo, func(t *testing.T, s *stage) {
		values := fill(s.Cluster, s.p, 3, 40_001)
		conn := s.first.Dial()
		conn.Pause(true)
		call := conn.Start(sim.FetchRequest(s.p.At(0)))
		s.RunFor(10 * time.Millisecond)

		s.doom(s.Value(3000))
		s.Heal()
		later := fill(s.Cluster, s.p, 2, 3000)
		s.p.WantOnEveryReplica(slices.Concat(values, later)...)

		want(t, "the reader had its answer", call.Done, false)
		conn.Pause(false)
		f := s.p.At(0).In(s.Await(call))
		wantErr(t, "the fetch", f.Err, nil)
		want(t, "records read", len(f.Records), len(values))

		endings[0].restart(s.first)
		s.RunUntil("the dropped bytes to be freed", func() bool { return len(s.first.ReadFile(s.p.SegmentsOn(s.first)[0])) == f.Bytes })
	})
}

func TestReplayDoesNotReviveWhatWasTruncated(t *testing.T) {
	staged(t, patient.With(unbalanced), minTwo, func(t *testing.T, s *stage) {
		s.first.Stop()
		s.first.Shards = 4
		s.first.Start()
		s.RunUntil("full ISR", s.p.AllInSync)
		s.elect(s.first)
		s.p.Produce(sim.AcksAll, "a")
		s.doom("doomed 1", "doomed 2", "doomed 3") // They are in a journal.

		s.first.PowerCut()
		s.first.Shards = 2
		s.Heal()
		s.first.Start()
		s.p.Produce(sim.AcksAll, "stored 1")
		s.awaitISR(s.first, s.second, s.third)
		s.p.Produce(sim.AcksAll, "stored 2")

		s.cutOff(s.first) // So that no other replica can correct it.
		cutAndRestart(s.first)
		s.elect(s.first)
		s.Heal()
		s.p.WantOnEveryReplica("a", "stored 1", "stored 2")
		wantWhole(t, s.Cluster)
	})
}

func TestPowerCutAtAnyStepOfATruncationLeavesEqualLogs(t *testing.T) {
	for step := 1; step < 30; step += sim.Stride {
		c := sim.New(t, sim.Config{Seed: uint64(step), Brokers: 3, Shards: 1, Memory: 16 << 20, Settings: quickFailover.With(unbalanced)})
		p := c.CreateOn("orders", c.Brokers, tinySegments)
		kept := fill(c, p, 2, 1500)
		old := p.Leader()
		c.CutFromPeers(old)
		for _, value := range c.Values(3, 1000) { // These end one segment and begin another.
			p.Produce(sim.AcksOne, value)
		}
		c.RunUntil("new leader", func() bool { return p.Leader() != old })
		kept = append(kept, fill(c, p, 2, 1000)...)

		c.Heal()
		old.PowerCutAtStep(old.Steps() + step)
		c.UntilCrash(func() { c.RunUntil("full ISR", p.AllInSync) })
		old.PowerCutAtStep(0)
		cutAndRestart(old)
		p.WantOnEveryReplica(kept...)
		c.Close()
	}
}
