package broker_test

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/broker/stats"
	"millrace/coordinator/access"
	"millrace/engine/batch"
)

func awaitSample(t *testing.T, node *broker.Node, what string, shows func(*stats.Snapshot) bool) (snap *stats.Snapshot) {
	t.Helper()
	sampler := node.NewSampler()
	eventually(t, what, func() bool {
		snap = sampler.Sample(t.Context())
		return shows(snap)
	})
	return snap
}

func TestSamplesFollowAPartitionThroughTheLossOfItsReplicas(t *testing.T) {
	c := startCluster(t)
	c.create("orders", 1, 2, 3)
	c.create("lonely", 3)
	c.awaitInSync("orders")
	leader, follower := c.members[1].Node, c.members[2].Node
	c.dial(1).mustProduce("orders")
	c.dial(1).produce("orders", 1)
	c.dial(2).produce("orders", 1)

	before := awaitSample(t, leader, "both answers to be timed", func(s *stats.Snapshot) bool { return s.Produce.Total.Count() == 2 })
	if before.Produce.Replication.Count() != 1 || before.Traffic.RecordsIn != 2 || before.Cluster.UnderReplicated != 0 {
		t.Errorf("%d waits for replication, %+v, %+v", before.Produce.Replication.Count(), before.Traffic, before.Cluster)
	}
	copied := awaitSample(t, follower, "the copies", func(s *stats.Snapshot) bool { return s.Dirs[0].LogBytes == before.Dirs[0].LogBytes })
	refused := stats.Failure{API: kmsg.Produce, Code: kerr.NotLeaderForPartition.Code}
	if copied.Traffic != (stats.Traffic{}) || copied.Failures[refused] != 1 || copied.Produce.Total.Count() != 0 {
		t.Errorf("the follower counts %+v and %v", copied.Traffic, copied.Failures)
	}

	third := c.stop(3)
	after := awaitSample(t, leader, "the ISR to shrink", func(s *stats.Snapshot) bool { return s.ISRShrinks == before.ISRShrinks+1 })
	want := stats.Cluster{Nodes: 3, FencedNodes: 1, Topics: 2, Partitions: 2, Offline: 1, Led: 1, UnderReplicated: 1}
	if after.Cluster != want {
		t.Errorf("got %+v, want %+v", after.Cluster, want)
	}
	c.start(third)
	awaitSample(t, leader, "the ISR to grow", func(s *stats.Snapshot) bool {
		return s.ISRExpansions == before.ISRExpansions+1 && s.Cluster.UnderReplicated == 0
	})
}

func TestARetriedBatchIsCountedOnce(t *testing.T) {
	t.Parallel()
	node, _ := launchNode(t, newSystem(t), nodeConfig(t, nil))
	awaitStart(t, node)
	addr := node.Addrs()[0].String()
	createTopic(t, addr, "orders", 1)
	conn := dialAdmin(t, addr)
	id := askAdmin[*kmsg.InitProducerIDResponse](conn, 0, kmsg.NewPtrInitProducerIDRequest()).ProducerID
	for range 2 {
		b := batch.Builder{Producer: &batch.Producer{ID: id}}
		b.Add(batch.Record{})
		b.Add(batch.Record{})
		resp := askAdmin[*kmsg.ProduceResponse](conn, 12, &kmsg.ProduceRequest{
			Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b.Build()}}}},
		})
		conn.must(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	}
	snap := awaitSample(t, node, "both answers", func(s *stats.Snapshot) bool { return s.Produce.Total.Count() == 2 })
	if snap.Traffic.RecordsIn != 2 {
		t.Errorf("counted %d records", snap.Traffic.RecordsIn)
	}
}

func TestADeadDirectoryDoesNotTakeItsNeighboursFigures(t *testing.T) {
	t.Parallel()
	cfg := nodeConfig(t, nil)
	cfg.DataDirs = []string{t.TempDir(), t.TempDir(), t.TempDir()}
	_, stop := runNode(t, newSystem(t), cfg)
	stop()
	if err := os.RemoveAll(cfg.DataDirs[1]); err != nil {
		t.Fatal(err)
	}
	node, _ := launchNode(t, newSystem(t), cfg)
	awaitStart(t, node)
	createTopic(t, node.Addrs()[0].String(), "orders", 8)
	dirs := awaitSample(t, node, "every log", func(s *stats.Snapshot) bool { return s.Dirs[0].Replicas+s.Dirs[2].Replicas == 8 }).Dirs
	if dead := dirs[1]; !dead.Failed || dead.Path != cfg.DataDirs[1] || dead.Replicas > 0 || dead.Size > 0 {
		t.Errorf("%s: failed %v, %d replicas, %d bytes", dead.Path, dead.Failed, dead.Replicas, dead.Size)
	}
	if dirs[2].Failed || dirs[2].Replicas == 0 {
		t.Errorf("its neighbour: failed %v, %d replicas", dirs[2].Failed, dirs[2].Replicas)
	}
}

func TestDenialsAndWaitsForAQuotaAreCounted(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	s.addUser("alice")
	s.addRules(owning("alice", "alice.")...)
	alice := s.dialAs("alice")
	alice.produce("bob.orders", 1)
	awaitSample(t, s.node, "one denial", func(s *stats.Snapshot) bool { return s.Denials == 1 })

	s.setQuota("alice", access.ProduceBytes, 1000)
	snap := awaitSample(t, s.node, "a wait", func(s *stats.Snapshot) bool {
		alice.produce("alice.orders", 1)
		return s.ThrottledProduces.Requests > 0
	})
	if snap.ThrottledProduces.Waited <= 0 || snap.ThrottledFetches.Requests > 0 {
		t.Errorf("produces %+v, fetches %+v", snap.ThrottledProduces, snap.ThrottledFetches)
	}
}
