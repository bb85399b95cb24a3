package controller

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/netio/simio"
)

var seedFactor = flag.Int("seeds", 1, "run the cluster tests with this many times their seeds")

// A testCluster is controllers on machines of one world.
type testCluster struct {
	*testing.T
	seed  uint64
	world *simio.World
	nodes []*testNode
	// topics are those whose creation was acknowledged.
	topics []string
	named  int
}

// newTestCluster has founders with ids from 1, none of them started.
func newTestCluster(t *testing.T, seed uint64, founders int) *testCluster {
	c := &testCluster{T: t, seed: seed, world: simio.NewWorld(simio.Config{Seed: seed})}
	t.Cleanup(c.world.Close)
	var voters []Voter
	for id := range int32(founders) {
		voters = append(voters, Voter{ID: id + 1, Addr: c.add(id + 1).broker.Peer})
	}
	for _, n := range c.nodes {
		n.peers.Voters = voters
	}
	return c
}

// startedCluster has formed.
func startedCluster(t *testing.T, seed uint64, founders int) *testCluster {
	t.Helper()
	c := newTestCluster(t, seed, founders)
	c.launch(c.nodes...)
	c.settle(founders)
	return c
}

func (c *testCluster) add(id int32) *testNode {
	n := addTestNode(c.T, c.world, id, byte(len(c.nodes)+1))
	n.broker.Peer, n.peers.Secret = n.machine.Addr().String()+":9093", []byte("secret")
	c.nodes = append(c.nodes, n)
	return n
}

// joiner is not started yet.
func (c *testCluster) joiner(id int32, through *testNode) *testNode {
	n := c.add(id)
	n.peers.Join = through.broker.Peer
	return n
}

func (c *testCluster) launch(nodes ...*testNode) {
	for _, n := range nodes {
		start := n.boot()
		n.loop.Post(&netio.Task{Run: start})
	}
}

func (n *testNode) wipe() {
	n.machine.Kill()
	n.must(netio.RemoveDir(n.machine.FS(), testDir))
	n.must(n.machine.FS().SyncDir("/data"))
	n.started = false
}

func (c *testCluster) fail(format string, args ...any) {
	c.Helper()
	for _, n := range c.nodes {
		log := n.log.String()
		c.Logf("node %d at %s: running %v, ready %v, failure %v\n%s", n.broker.ID, n.broker.Peer, n.machine.Running(), n.ready, n.failure, log[max(0, len(log)-2500):])
	}
	c.Fatalf("seed %d at %v: %s", c.seed, c.world.Elapsed(), fmt.Sprintf(format, args...))
}

// within runs the world until cond holds, which must be within some virtual time.
func (c *testCluster) within(limit time.Duration, what string, cond func() bool) {
	c.Helper()
	if !c.world.RunUntil(cond, limit) {
		c.fail("not within %v: %s", limit, what)
	}
}

func (c *testCluster) until(what string, cond func() bool) {
	c.Helper()
	c.within(time.Minute, what, cond)
}

func (c *testCluster) live() (nodes []*testNode) {
	for _, n := range c.nodes {
		if n.machine.Running() && n.failure == nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (c *testCluster) allBut(one *testNode) []*testNode {
	return slices.DeleteFunc(c.live(), func(n *testNode) bool { return n == one })
}

func (c *testCluster) leader() *testNode {
	for _, n := range c.live() {
		if n.controller != nil && n.controller.quorum.Leads() {
			return n
		}
	}
	return nil
}

func (c *testCluster) follower() *testNode { return c.allBut(c.leader())[0] }

func (n *testNode) roster() quorum.Roster { return n.controller.quorum.Roster() }

func (n *testNode) sees(other *testNode) metadata.Broker {
	b, _ := n.image.Broker(other.broker.ID)
	return b
}

// settle waits until the live nodes are all unfenced and agree, and checks that they have
// every acknowledged topic.
func (c *testCluster) settle(voters int) {
	c.Helper()
	c.until(fmt.Sprintf("the nodes agree, with %d voters", voters), func() bool {
		leader := c.leader()
		return leader != nil && leader.controller.quorum.CanPropose() && leader.roster().Voters() == voters &&
			!slices.ContainsFunc(c.live(), func(n *testNode) bool {
				return !n.ready || n.sees(n).Fenced || n.controller.Leader() != leader.broker.ID || n.controller.quorum.Applied() != leader.controller.quorum.Applied()
			})
	})
	leader := c.leader()
	for _, n := range c.live() {
		if !bytes.Equal(n.image.Snapshot(), leader.image.Snapshot()) || n.cluster != leader.cluster || !slices.Equal(n.roster().Members, leader.roster().Members) {
			c.fail("node %d differs from the leader", n.broker.ID)
		}
	}
	for _, name := range c.topics {
		if leader.image.Topic(name) == nil {
			c.fail("topic %s is lost", name)
		}
	}
}

// createOn asks for a new topic, and reports its outcome to done, unless that is nil.
func (c *testCluster) createOn(n *testNode, done func(*metadata.Error)) {
	c.named++
	name, controller, shard := fmt.Sprint("t", c.named), n.controller, n.shard
	shard.Post(&netio.Task{Run: func() {
		controller.Submit(shard, only(CreateTopic{Name: name, Partitions: 3, ReplicationFactor: 1}), func(o []Outcome) {
			if o[0].Err == nil {
				if c.topics = append(c.topics, name); n.image.Topic(name) == nil {
					c.Errorf("seed %d: node %d answered before its image showed %s", c.seed, n.broker.ID, name)
				}
			} else if !o[0].Err.Kind.Retriable {
				c.Errorf("seed %d: creating %s: %v", c.seed, name, o[0].Err)
			}
			if done != nil {
				done(o[0].Err)
			}
		})
	}})
}

func (c *testCluster) tryCreate(n *testNode) (err *metadata.Error) {
	c.Helper()
	answered := false
	c.createOn(n, func(got *metadata.Error) { err, answered = got, true })
	c.within(6*time.Second, "an answer", func() bool { return answered })
	return err
}

func (c *testCluster) mustCreate(n *testNode) {
	c.Helper()
	if err := c.tryCreate(n); err != nil {
		c.fail("creating a topic on node %d: %v", n.broker.ID, err)
	}
}

func (c *testCluster) isolate(n *testNode) {
	for _, other := range c.allBut(n) {
		c.world.Cut(n.machine, other.machine)
		c.world.Cut(other.machine, n.machine)
	}
}

// wantFailure waits for a node to give up with a message, and stops it.
func (c *testCluster) wantFailure(n *testNode, message string) {
	c.Helper()
	c.within(10*time.Second, "a failure", func() bool { return n.failure != nil })
	if !strings.Contains(n.failure.Error(), message) {
		c.fail("node %d failed with %q, not with %q", n.broker.ID, n.failure, message)
	}
	n.stop()
}

// wantNoFencing checks the logs, which also show a fencing that did not last.
func (c *testCluster) wantNoFencing(except ...*testNode) {
	c.Helper()
	for _, n := range c.nodes {
		for _, other := range c.nodes {
			if !slices.Contains(except, other) && strings.Contains(n.log.String(), fmt.Sprintf(`msg="fencing a node" node=%d `, other.broker.ID)) {
				c.fail("node %d was fenced", other.broker.ID)
			}
		}
	}
}

// eachSeed runs a story in several worlds.
func eachSeed(seeds int, story func(seed uint64)) {
	for seed := range uint64(seeds * *seedFactor) {
		story(seed)
	}
}
