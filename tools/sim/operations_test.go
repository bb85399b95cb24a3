package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

func TestOneNodeWithDataGrowsToThree(t *testing.T) {
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Brokers: 3, Founders: 1, Settings: quickGroups, Stopped: true})
		first, peers := c.Broker(), c.Broker().Peers
		first.Peers = broker.Peers{}
		first.Start()
		p := c.CreatePartition("orders", tinySegments)
		values := fill(c, p, 8, 1500)
		g := c.NewGroup("billing", p.Topic())
		g.Commit(p.At(5))

		first.Stop()
		first.Peers = broker.Peers{Listen: peers.Listen, Secret: peers.Secret}
		c.StartAll()
		p.MoveTo(c.Brokers...)
		c.RunUntil("the groups' topic to grow", func() bool { return len(g.Home().Replicas()) == 3 })
		c.Settle()
		want(t, "a new topic's replicas", len(c.CreatePartition("later").Replicas()), 3)
		c.Settle()

		first.Wipe()
		values = append(values, fill(c, p, 1, 10)...)
		want(t, "the group's offset", g.Offsets()[0], 5)
		first.Peers.Join = c.Node(2).PeerAddr()
		first.Start()
		p.WantOnEveryReplica(values...)
		wantWhole(t, c)
	})
}

func rollThrough(c *sim.Cluster, change func(*sim.Broker)) {
	for _, b := range c.Brokers {
		b.Stop()
		change(b)
		b.Start()
		c.Settle()
	}
}

func TestRollingRestartHandsOverAndGivesBack(t *testing.T) {
	trios(t, nil, func(t *testing.T, c *sim.Cluster) {
		partitions := c.CreateTopic("orders", 3).Partitions
		c.Settle()
		producers, stop := trickle(c, partitions...)
		rollThrough(c, func(b *sim.Broker) {
			want(t, "it still led when it exited", slices.ContainsFunc(partitions, func(p *sim.Partition) bool { return p.State().Leader == b.ID }), false)
		})
		stop()
		leaders := map[*sim.Broker]bool{}
		for i, producer := range producers {
			if leaders[partitions[i].Leader()] = true; producer.LongestWait > time.Second {
				t.Fatalf("a record for %s waited for %v", partitions[i], producer.LongestWait)
			}
		}
		want(t, "nodes that lead", len(leaders), 3)
		wantWhole(t, c)
	})
}

func TestDecommissionedVoterIsReplacedByALearner(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 4, Memory: 16 << 20})
	leaving := c.Controller()
	p := c.CreateOn("orders", c.Brokers)
	_, stop := trickle(c, p)
	unregister := func() error {
		answer := c.Node(4).Ask(&kmsg.UnregisterBrokerRequest{BrokerID: leaving.ID})
		return kerr.ErrorForCode(answer.(*kmsg.UnregisterBrokerResponse).ErrorCode)
	}
	wantErr(t, "removing a node that has replicas", unregister(), kerr.InvalidRequest)

	p.MoveTo(c.Others(leaving)...)
	wantErr(t, "removing it", unregister(), nil)
	wantErr(t, "its exit", leaving.AwaitExit(), controller.ErrRemoved)
	eventually(t, c, "three voters", func() bool {
		q, err := c.Node(4).Quorum()
		return err == nil && len(q.Voters) == 3 && !slices.Contains(q.Voters, leaving.ID)
	})
	c.Controller().Kill()
	p.Produce(sim.AcksAll, "with two of four")
	stop()
	c.Verify()
}

func finalize(c *sim.Cluster, version int16) error {
	update := kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: "millrace.format", MaxVersionLevel: version, UpgradeType: 1}
	req := &kmsg.UpdateFeaturesRequest{Version: 2, TimeoutMillis: 30_000, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{update}}
	return kerr.ErrorForCode(c.Contact().Ask(req).(*kmsg.UpdateFeaturesResponse).ErrorCode)
}

func TestUpgradeCanBeRolledBackUntilItIsFinalized(t *testing.T) {
	trios(t, sim.Settings{"leader.imbalance.check.interval.seconds": "1"}, func(t *testing.T, c *sim.Cluster) {
		old, next := metadata.Formats{Min: 1, Max: 2}, metadata.Formats{Min: 1, Max: 3}
		p := c.CreatePartition("orders")
		install := func(formats metadata.Formats) func(*sim.Broker) {
			return func(b *sim.Broker) {
				b.Formats = formats
				p.Produce(sim.AcksAll, c.Value(10))
			}
		}
		rollThrough(c, install(next))
		rollThrough(c, install(old))
		rollThrough(c, func(b *sim.Broker) {
			wantErr(t, "finalizing too early", finalize(c, 3), kerr.InvalidUpdateVersion)
			install(next)(b)
		})
		wantErr(t, "finalizing", finalize(c, 3), nil)
		wantErr(t, "going back", finalize(c, 2), kerr.InvalidUpdateVersion)

		b := c.Node(3)
		b.Stop()
		b.Formats = old
		wantMessage(t, b.TryStart(), "format is 3")
		b.Formats = next
		b.Start()
		wantWhole(t, c)
	})
}

// wantTurnedAway starts a fourth node beside three. It must be told why it cannot join, and harm nothing.
func wantTurnedAway(t *testing.T, cause string, spoil func(*sim.Broker)) {
	t.Helper()
	c := sim.New(t, sim.Config{Brokers: 4, Memory: 16 << 20, Stopped: true})
	founders, stranger := c.Brokers[:3], c.Node(4)
	c.StartAll(founders...)
	p := c.CreateOn("orders", founders)
	p.Produce(sim.AcksAll, "a")
	before := p.State()

	spoil(stranger)
	wantMessage(t, stranger.TryStart(), cause)
	c.RunFor(2 * time.Second)
	q, err := c.Broker().Quorum()
	wantErr(t, "DescribeQuorum", err, nil)
	want(t, "members", len(q.Voters)+len(q.Learners), 3)
	want(t, "the partition's epoch", p.State().PartitionEpoch, before.PartitionEpoch)
	p.WantOnEveryReplica("a")
}

func TestWrongSecretIsRefused(t *testing.T) {
	wantTurnedAway(t, "secrets differ", func(b *sim.Broker) { b.Peers.Secret = []byte("another cluster's secret") })
}

func TestDuplicateNodeIDIsRefused(t *testing.T) {
	for _, id := range []int32{1, 2, 3} { // It calls the first, and one of them is the controller.
		wantTurnedAway(t, "--node-id", func(b *sim.Broker) { b.ID = id })
	}
}

func TestNodeOfAnotherClusterIsRefused(t *testing.T) {
	wantTurnedAway(t, "cannot join another cluster", func(b *sim.Broker) {
		peers := b.Peers
		b.Peers = broker.Peers{}
		b.Start()
		b.Stop()
		b.Peers = peers
	})
}

func TestFoundersWithDifferentVoterListsAreRefused(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 4, Stopped: true})
	founders, odd := c.Brokers[:3], c.Node(3)
	voters := odd.Peers.Voters
	odd.Peers.Voters = append(slices.Clone(voters), controller.Voter{ID: 4, Addr: c.Node(4).PeerAddr()})
	for _, b := range founders {
		wantErr(t, "the start", b.Launch(), nil)
	}
	c.RunUntil("a founder to give up", func() bool { return slices.ContainsFunc(founders, (*sim.Broker).Exiting) })
	wantMessage(t, founders[slices.IndexFunc(founders, (*sim.Broker).Exiting)].AwaitExit(), "voter lists differ")
	want(t, "a cluster was founded", c.Within(3*time.Second, func() bool { return slices.ContainsFunc(founders, (*sim.Broker).Started) }), false)

	for _, b := range founders {
		b.Kill()
	}
	odd.Peers.Voters = voters
	c.StartAll()
	c.Settle()
}

func TestImpossibleReplicationFactorIsRefused(t *testing.T) {
	trios(t, nil, func(t *testing.T, c *sim.Cluster) {
		req := sim.CreateRequest("orders", 1, nil)
		req.Topics[0].ReplicationFactor = 4
		_, err := c.Create(req)
		wantErr(t, "CreateTopics", err, kerr.InvalidReplicationFactor)
		wantMessage(t, err, "3")
		wantErr(t, "Metadata", kerr.ErrorForCode(c.Describe("orders").ErrorCode), kerr.UnknownTopicOrPartition)
	})
}
