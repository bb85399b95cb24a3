package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/tools/sim"
)

var (
	smallSegments = sim.Settings{"internal.segment.bytes": "65536"}
	roomyReserve  = sim.Settings{"disk.reserve.bytes": "1MiB"}
)

func TestFullDiskStartsWithOtherShards(t *testing.T) {
	for _, ending := range endings {
		c := sim.New(t, sim.Config{Shards: 1, Settings: roomyReserve.With(sim.Settings{"journal.bytes": "2MiB"})})
		b, hog, kept := c.Broker(), c.CreatePartition("hog", smallSegments), c.CreatePartition("kept", smallSegments)
		b.LeaveFree(3 << 20)
		fillDisk(t, c, hog)
		for _, b.Shards = range []int{4, 2, 5} {
			b.LeaveFree(0)
			ending.restart(b)
			c.Verify()
			if b.Shards == 4 {
				want(t, "journals that share the old one's space", len(b.Files("/journals/", "-262144")), 4)
			}
		}
		hog.Topic().Delete()
		awaitSpace(t, c, kept)
		cutAndRestart(b)
		c.Verify()
	}
}

// Another program takes every byte that comes free, as a runaway log file does.
func TestReserveOutlastsAProgramThatKeepsFillingTheDisk(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: roomyReserve})
	b, p := c.Broker(), c.CreatePartition("orders", smallSegments)
	fill(c, p, 200, 4000)
	for start := range int64(20) {
		b.LeaveFree(0)
		_, err := p.DeleteRecords(start + 1)
		wantErr(t, "DeleteRecords on a full disk", err, nil)
	}
	b.LeaveFree(0)
	cutAndRestart(b)
	b.LeaveFree(0)
	c.Verify()
	p.Topic().Delete()
	c.RunUntil("its files to go", func() bool { return len(b.Files("/logs/")) == 0 })
}

func TestGroupsGoOnAfterProducersHaveFilledTheDisk(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: roomyReserve.With(quickGroups)})
	p := c.CreatePartition("orders", smallSegments)
	c.Broker().LeaveFree(2 << 20)
	fillDisk(t, c, p)
	g := c.NewGroup("billing", p.Topic())
	for offset := range p.End() {
		g.Commit(p.At(offset))
	}
	wantErr(t, "a produce", produceErr(p, c.Value(4000)), kerr.KafkaStorageError)
	cutAndRestart(c.Broker())
	want(t, "the offset", g.Offsets()[0], p.End()-1)
}

func TestNodeWithAFullDiskStandsAsideAndReturns(t *testing.T) {
	for name, index := range map[string]int{"leader": 0, "follower": 1} {
		t.Run(name, func(t *testing.T) {
			staged(t, patient.With(roomyReserve), minTwo.With(smallSegments), func(t *testing.T, s *stage) {
				full := s.p.Replicas()[index]
				full.LeaveFree(700 << 10)
				producer := s.NewProducer()
				for range 100 {
					producer.Send(s.p, s.Value(4000))
				}
				producer.Flush()
				want(t, "it rejoined while full", s.Within(3*time.Second, func() bool { return s.p.InSync(full) }), false)
				full.LeaveFree(64 << 20)
				wantWhole(t, s.Cluster)
			})
		})
	}
}

func TestClusterOfFullDisksKeepsItsLeaderAndResumesAfterADeletion(t *testing.T) {
	staged(t, roomyReserve, minTwo.With(smallSegments), func(t *testing.T, s *stage) {
		hog := s.CreateOn("hog", s.p.Replicas(), smallSegments)
		fill(s.Cluster, hog, 10, 60_000)
		for _, b := range s.p.Replicas() {
			b.LeaveFree(400 << 10)
		}
		_, stop := trickle(s.Cluster, s.p)
		s.RunFor(10 * time.Second)
		epoch := s.p.State().LeaderEpoch
		want(t, "the lead keeps moving", s.Within(10*time.Second, func() bool { return s.p.State().LeaderEpoch != epoch }), false)
		hog.Verify()
		hog.Topic().Delete()
		stop()
		wantWhole(t, s.Cluster)
	})
}
