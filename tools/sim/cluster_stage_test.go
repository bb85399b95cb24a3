package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

var (
	minTwo = sim.Settings{"min.insync.replicas": "2"}
	minOne = sim.Settings{"min.insync.replicas": "1"}
	// patient nodes take nobody out of an ISR, so that a story can keep a link cut.
	patient = sim.Settings{"replica.lag.time.max.ms": "600000"}
	// unbalanced leaves leaders where a story has put them.
	unbalanced = sim.Settings{"auto.leader.rebalance.enable": "false"}
)

// trios tells a story of three founders, for a few seeds.
func trios(t *testing.T, settings sim.Settings, story func(t *testing.T, c *sim.Cluster)) {
	t.Helper()
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Brokers: 3, Memory: 16 << 20, Settings: settings})
		c.Settle()
		story(t, c)
	})
}

// A stage has a controller of its own, so that the quorum outlasts whatever befalls the
// three nodes that hold the partition. The first of those leads it.
type stage struct {
	*sim.Cluster
	t                                *testing.T
	controller, first, second, third *sim.Broker
	p                                *sim.Partition
}

func staged(t *testing.T, broker, topic sim.Settings, story func(t *testing.T, s *stage)) {
	t.Helper()
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) { story(t, newStage(t, seed, broker, topic)) })
}

func newStage(t *testing.T, seed uint64, broker, topic sim.Settings) *stage {
	return newStageOf(t, seed, 3, broker, topic)
}

// newStageOf gives the partition three replicas or more.
func newStageOf(t *testing.T, seed uint64, replicas int, broker, topic sim.Settings) *stage {
	c := sim.New(t, sim.Config{Seed: seed, Brokers: 1 + replicas, Founders: 1, Memory: 16 << 20, Settings: broker.With(sim.Settings{"controller.quorum.size": "1"})})
	c.Settle()
	return &stage{c, t, c.Node(1), c.Node(2), c.Node(3), c.Node(4), c.CreateOn("orders", c.Brokers[1:], topic)}
}

// cutOff separates a node from the other replicas, and not from the controller.
func (s *stage) cutOff(b *sim.Broker) {
	for _, other := range s.Others(b, s.controller) {
		s.Separate(b, other)
	}
}

// elect moves the lead, and nothing else.
func (s *stage) elect(b *sim.Broker) {
	s.t.Helper()
	replicas := []*sim.Broker{b}
	for _, other := range s.p.Replicas() {
		if other != b {
			replicas = append(replicas, other)
		}
	}
	s.p.Reassign(replicas...)
	if err := s.p.Elect(sim.Preferred); s.p.State().Leader != b.ID {
		s.t.Fatalf("%s was not elected: %v", b, err)
	}
	s.RunUntil(b.String()+" to lead", func() bool { return s.p.Leader() == b })
	s.p.Start() // An answer shows that its shard has taken up the new epoch.
}

func (s *stage) awaitISR(members ...*sim.Broker) {
	s.t.Helper()
	s.RunUntil("the leader to see another ISR", func() bool {
		seen := s.p.Leader().Image().Topic("orders").Partitions[0]
		exact := len(seen.ISR) == len(members) && seen.PartitionEpoch == s.p.State().PartitionEpoch
		for _, b := range members {
			exact = exact && s.p.InSync(b)
		}
		return exact
	})
}

// pending is a produce with acks=all that waits as long as it takes.
func pending(p *sim.Partition, b sim.Batch) *sim.Call {
	return p.Leader().Dial().Start(p.ProduceRequest(sim.AcksAll, p.Encode(b)))
}

func batchOf(values ...string) sim.Batch { return sim.Batch{Values: values} }

func wantUnanswered(t *testing.T, c *sim.Cluster, call *sim.Call) {
	t.Helper()
	if c.Within(time.Second, func() bool { return call.Done }) {
		t.Fatalf("the request was answered too soon: %+v", call.Answer)
	}
}

func wantLeaderless(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	c.RunUntil("the leader to go", func() bool { return p.State().Leader < 0 })
	want(t, "a leader was elected", c.Within(5*time.Second, func() bool { return p.State().Leader >= 0 }), false)
	wantErr(t, "what Metadata says", kerr.ErrorForCode(c.Describe(p.Topic().Name).Partitions[p.Index].ErrorCode), kerr.LeaderNotAvailable)
}

// onData applies a fault to the syncs of records, and spares those of metadata.
func onData(b *sim.Broker, f simio.Fault) (lift func()) {
	f.Ops, f.Path = simio.Sync, "/journals/"
	journals := b.Inject(f)
	f.Path = "/logs/"
	logs := b.Inject(f)
	return func() {
		journals.Lift()
		logs.Lift()
	}
}

// trickle writes a record to each partition every 50 ms, until it is told to stop.
func trickle(c *sim.Cluster, partitions ...*sim.Partition) (producers []*sim.Producer, stop func()) {
	for range partitions {
		producers = append(producers, c.NewProducer())
	}
	stopped := false
	var send func()
	send = func() {
		for i := 0; !stopped && i < len(partitions); i++ {
			producers[i].Send(partitions[i], c.Value(50))
		}
		if !stopped {
			c.After(50*time.Millisecond, send)
		}
	}
	send()
	return producers, func() {
		stopped = true
		for _, producer := range producers {
			producer.Flush()
		}
	}
}

// wantWhole ends a story: the cluster settles, and every replica has all that was acknowledged.
func wantWhole(t *testing.T, c *sim.Cluster) {
	t.Helper()
	c.Settle()
	c.Verify()
	c.StopAndCompare()
}
