package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/settings"
)

func TestFoundersFormOneCluster(t *testing.T) {
	eachSeed(6, func(seed uint64) {
		size := []int{3, 5, 2}[seed%3]
		c := startedCluster(t, seed, size)
		if took := c.world.Elapsed(); took > 2*time.Second {
			c.fail("founding took %v", took)
		}
		for _, n := range c.nodes {
			c.mustCreate(n)
		}
		c.settle(size)
		if stored := c.leader().image.BrokerSettings(-1)[settings.MinInSync]; (stored == "2") != (size >= 3) {
			c.fail("%d voters have a minimum ISR of %q", size, stored)
		}
		c.wantNoFencing()
		for _, n := range c.nodes {
			n.stop()
		}
	})
}

func TestFoundingWaitsForEveryFounderAndSaysSo(t *testing.T) {
	c := newTestCluster(t, 1, 3)
	c.launch(c.nodes[:2]...)
	c.world.RunFor(5 * time.Second)
	for _, n := range c.nodes[:2] {
		const want = "waiting for founders: 3 at 10.0.0.3:9093"
		if n.controller.ClusterID() != "" || !strings.HasPrefix(n.controller.Waiting(), want) || strings.Count(n.log.String(), want) != 1 {
			c.fail("node %d says %q", n.broker.ID, n.controller.Waiting())
		}
	}
	c.nodes[1].stop()
	c.launch(c.nodes[1:]...)
	if c.settle(3); c.leader().controller.Waiting() != "" {
		c.fail("still %s", c.leader().controller.Waiting())
	}
}

// crashEverywhere tells a story once for each disk operation of each node, which crashes
// there and comes back after afterwards.
func crashEverywhere(t *testing.T, prepare func(seed uint64) *testCluster, story func(*testCluster), afterwards func(*testNode)) {
	whole := prepare(0)
	var before []int
	for _, n := range whole.nodes {
		before = append(before, n.machine.Steps())
	}
	story(whole)
	whole.settle(3)
	for i, n := range whole.nodes {
		for step := 1; step <= n.machine.Steps()-before[i]; step++ {
			c := prepare(uint64(step + *seedFactor))
			victim := c.nodes[i]
			[]func(int){victim.machine.PowerCutAtStep, victim.machine.KillAtStep}[step%2](victim.machine.Steps() + step)
			story(c)
			c.world.RunUntil(func() bool { return !victim.machine.Running() }, time.Second)
			victim.machine.PowerCutAtStep(0)
			c.world.RunFor(time.Duration(step%3) * 200 * time.Millisecond)
			victim.machine.PowerCut()
			afterwards(victim)
			c.launch(victim)
			if c.settle(3); len(c.live()) != len(c.nodes) {
				t.Logf("node %d crashed at step %d", victim.broker.ID, step)
				c.fail("a node has failed")
			}
			c.world.Close()
		}
	}
}

func TestCrashOrWipeAtAnyStepOfFounding(t *testing.T) {
	for _, afterwards := range []func(*testNode){func(*testNode) {}, (*testNode).wipe} {
		crashEverywhere(t, func(seed uint64) *testCluster { return newTestCluster(t, seed, 3) }, func(c *testCluster) { c.launch(c.nodes...) }, afterwards)
	}
}

func TestWipedFounderReturnsAsAnotherMember(t *testing.T) {
	eachSeed(3, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		for _, n := range c.nodes {
			c.mustCreate(n)
			old := n.controller.quorum.RaftID()
			n.wipe()
			c.launch(n)
			c.until("the wiped node registers", func() bool { return n.ready })
			c.settle(3)
			if m, _ := c.leader().roster().Member(n.broker.ID); m.RaftID == old || len(n.roster().Members) != 3 {
				c.fail("members: %+v", n.roster().Members)
			}
		}
	})
}

func TestTwoWipedFoundersNeitherFoundNorVote(t *testing.T) {
	for i := range 3 {
		c := startedCluster(t, uint64(i), 3)
		survivor := c.nodes[i]
		c.mustCreate(survivor)
		wiped := c.allBut(survivor)
		for _, n := range wiped {
			n.wipe()
		}
		c.world.RunFor(2 * time.Second)
		survivor.machine.Kill()
		c.launch(wiped...)
		c.world.RunFor(5 * time.Second)
		c.launch(survivor)
		c.world.RunFor(10 * time.Second)
		if c.leader() != nil || wiped[0].controller.ClusterID()+wiped[1].controller.ClusterID() != "" || !strings.Contains(wiped[0].controller.Waiting(), "no quorum") {
			c.fail("the wiped nodes did not wait: %s", wiped[0].controller.Waiting())
		}
		survivor.stop()
		survivor.recover(true)
		c.launch(survivor)
		c.settle(3)
	}
}

func TestMisconfiguredFounderFailsAlone(t *testing.T) {
	for message, spoil := range map[string]func(*Peers){
		"secrets differ":         func(p *Peers) { p.Secret = []byte("other") },
		"the voter lists differ": func(p *Peers) { p.Voters = append(slices.Clone(p.Voters), Voter{ID: 4, Addr: "10.0.0.4:9093"}) },
	} {
		c := newTestCluster(t, 1, 3)
		odd := c.nodes[2]
		right := odd.peers
		spoil(&odd.peers)
		c.launch(c.nodes...)
		c.wantFailure(odd, message)
		c.world.RunFor(time.Second)
		odd.peers = right
		c.launch(odd)
		if c.settle(3); len(c.live()) != 3 || !strings.Contains(c.nodes[0].log.String(), message) {
			c.fail("the others did not log %q and wait", message)
		}
	}
}

func TestJoinerIsRefusedWithTheCause(t *testing.T) {
	c := startedCluster(t, 1, 3)
	wrong := c.joiner(4, c.nodes[0])
	wrong.peers.Secret = nil
	c.launch(wrong)
	c.wantFailure(wrong, "secrets differ")
	for _, through := range c.nodes[:3] {
		for id := range int32(3) {
			twin := c.joiner(id+1, through)
			c.launch(twin)
			c.wantFailure(twin, "its own --node-id")
		}
	}
	c.settle(3)
	c.wantNoFencing()
}

func TestMemberOfAnotherClusterIsLoggedAndIgnored(t *testing.T) {
	c := startedCluster(t, 1, 3)
	stranger := c.nodes[2]
	stranger.wipe()
	stranger.peers.Voters = nil
	stranger.start()
	c.world.RunFor(15 * time.Second)
	c.mustCreate(c.nodes[0])
	if lines := strings.Count(c.nodes[0].log.String(), "cannot join another cluster"); lines < 1 || lines > 2 || len(c.live()) != 3 {
		c.fail("%d lines name the cause", lines)
	}
}

func TestLoneNodeGrowsToThreeButNeverToTwo(t *testing.T) {
	eachSeed(3, func(seed uint64) {
		c := newTestCluster(t, seed, 0)
		first := c.add(1)
		addr := first.broker.Peer
		first.broker.Peer = ""
		c.mustCreate(first.start())
		first.stop()
		first.broker.Peer = addr
		first.start()
		c.world.RunFor(time.Second)
		if before := c.world.TraceHash(); c.world.RunUntil(func() bool { return c.world.TraceHash() != before }, time.Hour) {
			c.fail("a lone node is not idle")
		}
		second := c.joiner(2, first)
		c.launch(second)
		c.settle(1)
		c.world.RunFor(3 * time.Second)
		c.mustCreate(second)
		c.settle(1)
		c.launch(c.joiner(3, second))
		c.settle(3)
		first.stop()
		c.fencedWithin(time.Second, first)
		c.mustCreate(second)
		first.broker.Peer = ""
		c.launch(first)
		c.wantFailure(first, "needs --peer-listen")
	})
}

func TestCrashAtAnyStepOfGrowing(t *testing.T) {
	prepare := func(seed uint64) *testCluster {
		c := startedCluster(t, seed, 1)
		c.mustCreate(c.nodes[0])
		c.joiner(3, c.joiner(2, c.nodes[0]))
		return c
	}
	crashEverywhere(t, prepare, func(c *testCluster) { c.launch(c.nodes[1:]...) }, func(*testNode) {})
}

func TestLoneNodeWithDataDoesNotSeemToJoin(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.add(4).start()
	n.stop()
	n.peers.Join = c.nodes[0].broker.Peer
	c.launch(n)
	if c.wantFailure(n, "cannot join another cluster"); n.ready {
		c.fail("it served")
	}
	c.nodes[0].stop()
	if !strings.Contains(n.start().log.String(), "ignoring --join") {
		c.fail("it did not warn")
	}
}

func TestMemberWithAWrongSecretSaysSoAndWaits(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.follower()
	n.stop()
	n.peers.Secret = nil
	c.launch(n)
	if c.world.RunFor(5 * time.Second); len(c.live()) != 3 || !strings.Contains(n.controller.Waiting(), "secrets differ") {
		c.fail("it says %q", n.controller.Waiting())
	}
}
