package controller

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
)

func TestRosterOutlastsTheMembersThatItDrops(t *testing.T) {
	eachSeed(4, func(seed uint64) {
		c := startedCluster(t, seed, 2)
		last, gone := c.leader(), c.follower()
		last.machine.Inject(simio.Fault{Ops: simio.Write, Delay: 100 * time.Millisecond})
		last.must(last.change(RemoveBroker{ID: gone.broker.ID}))
		c.until("the node hears of its removal", func() bool { return gone.failure != nil })
		gone.wipe()
		last.machine.PowerCut()
		last.start()
	})
}

func TestReplacedVoterCountsAfterAPowerCut(t *testing.T) {
	c := startedCluster(t, 1, 3)
	replaced := c.nodes[2]
	replaced.wipe()
	replaced.start()
	c.settle(3)
	c.world.RunFor(time.Second)
	for _, n := range c.nodes {
		n.machine.PowerCut()
	}
	c.launch(c.nodes[0], replaced)
	c.settle(3)
}

func TestCopyOfALiveMemberStops(t *testing.T) {
	c := startedCluster(t, 1, 3)
	for _, original := range []*testNode{c.leader(), c.follower()} {
		twin := c.add(original.broker.ID)
		twin.started, twin.cluster = true, original.cluster
		twin.must(netio.EnsureDir(twin.machine.FS(), testDir))
		twin.must(netio.ReplaceFile(twin.machine.FS(), testLog, original.readLog()))
		c.launch(twin)
		c.wantFailure(twin, "is taken by the live node")
	}
	c.settle(3)
	c.wantNoFencing()
}

func TestMemberWithoutItsLogRejoinsOnlyItsOwnCluster(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n, stranger := c.nodes[0], c.add(4).start()
	c.mustCreate(n)
	n.stop()
	n.must(netio.RemoveFile(n.machine.FS(), testLog))
	n.peers.Join = stranger.broker.Peer
	c.launch(n)
	if c.wantFailure(n, "cannot join another cluster"); len(stranger.roster().Members) != 1 {
		c.fail("the other cluster took it")
	}
	stranger.stop()
	n.peers.Join = ""
	n.start()
	c.settle(3)

	// Nor does it found one, or let the others do so.
	for _, n := range c.nodes[:3] {
		n.wipe()
	}
	n.started = true
	c.launch(c.nodes[:3]...)
	if c.world.RunFor(3 * time.Second); c.leader() != nil || len(c.live()) != 3 {
		c.fail("they did not wait")
	}
}

func TestDifferingHeartbeatIsLogged(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.follower()
	n.stop()
	n.static = map[string]string{"broker.heartbeat.interval.ms": "250"}
	if !strings.Contains(n.start().log.String(), "give every node the same") {
		c.fail("no warning")
	}
}

func TestMembersMayMove(t *testing.T) {
	eachSeed(6, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		for _, n := range c.nodes {
			n.machine.Kill()
		}
		for _, n := range slices.Delete(slices.Clone(c.nodes), int(seed%3), int(seed%3)+1) {
			n.broker.Peer = n.machine.Addr().String() + ":1234"
		}
		c.launch(c.nodes...)
		c.settle(3)
		for _, n := range c.nodes {
			if m, _ := c.leader().roster().Member(n.broker.ID); m.Addr != n.broker.Peer {
				c.fail("node %d is listed at %s", m.Node, m.Addr)
			}
		}
	})
}

func TestRemovedVoterStopsAndALearnerOfAnotherRackVotes(t *testing.T) {
	eachSeed(4, func(seed uint64) {
		c := newTestCluster(t, seed, 3)
		for i, n := range c.nodes {
			n.broker.Rack = "abc"[i : i+1]
		}
		c.launch(c.nodes...)
		c.settle(3)
		gone := []*testNode{c.leader(), c.follower()}[seed%2]
		asked := []*testNode{gone, c.allBut(gone)[0]}[seed/2%2]
		crowded, spread := c.joiner(4, gone), c.joiner(5, gone)
		crowded.broker.Rack, spread.broker.Rack = c.allBut(gone)[0].broker.Rack, "z"
		c.launch(crowded, spread)
		c.settle(3)
		asked.must(asked.change(RemoveBroker{ID: gone.broker.ID}))
		c.wantFailure(gone, "decommissioned")
		c.settle(3)
		if m, _ := spread.roster().Member(5); !m.Voter || len(spread.roster().Members) != 4 || !errors.Is(gone.failure, ErrRemoved) {
			c.fail("members: %+v", spread.roster().Members)
		}
		c.launch(gone)
		c.wantFailure(gone, "decommissioned")
		c.wantNoFencing()
	})
}

func TestClusterShrinksToOneAndFallsIdle(t *testing.T) {
	eachSeed(2, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		dead := c.follower()
		dead.machine.Kill()
		c.leader().must(c.leader().change(RemoveBroker{ID: dead.broker.ID}))
		c.settle(2)
		c.launch(dead)
		c.wantFailure(dead, "decommissioned")
		old, last := c.leader(), c.follower()
		last.must(last.change(RemoveBroker{ID: old.broker.ID}))
		c.wantFailure(old, "decommissioned")
		c.settle(1)
		c.mustCreate(last)
		c.world.RunFor(3 * time.Second)
		if before := c.world.TraceHash(); c.world.RunUntil(func() bool { return c.world.TraceHash() != before }, time.Hour) {
			c.fail("a lone node is not idle")
		}
	})
}

func TestMemberThatNeverRegisteredCanBeRemoved(t *testing.T) {
	c := startedCluster(t, 1, 3)
	newer := c.joiner(4, c.nodes[0])
	newer.broker.Formats.Min, newer.broker.Formats.Max = 3, 4
	c.launch(newer)
	c.wantFailure(newer, "supports formats 3 to 4")
	c.follower().must(c.follower().change(RemoveBroker{ID: 4}))
	c.until("three members", func() bool { return len(c.leader().roster().Members) == 3 })
}

func TestReplacedNodeIsToldSo(t *testing.T) {
	c := startedCluster(t, 1, 3)
	old := c.leader()
	heir := c.joiner(old.broker.ID, c.follower())
	c.isolate(old)
	c.launch(heir)
	c.until("the heir registers", func() bool { return heir.ready })
	c.world.Heal()
	c.wantFailure(old, "has taken over node id")
	c.settle(3)
}

func TestOlderBinaryStopsAtAFinalizedFormat(t *testing.T) {
	c := startedCluster(t, 1, 3)
	for _, n := range c.nodes {
		n.stop()
		n.broker.Formats.Min, n.broker.Formats.Max = 1, 3
		n.start()
	}
	n := c.follower()
	n.must(n.change(FinalizeFormat{Version: 3}))
	n.stop()
	n.broker.Formats.Max = 2
	c.launch(n)
	c.wantFailure(n, "format is 3")
}

func TestLargeSnapshotReachesAJoinerOverABrokenLink(t *testing.T) {
	c := startedCluster(t, 1, 3)
	leader := c.leader()
	leader.must(leader.change(CreateTopic{Name: "large", Partitions: 9000, ReplicationFactor: 3}))
	if size := len(leader.image.Snapshot()); size < 256<<10 {
		t.Fatalf("the snapshot has only %d bytes", size)
	}
	n := c.joiner(4, leader)
	c.launch(n)
	c.until("the snapshot is on its way", func() bool { return leader.controller.quorum.Peer(4).Busy() })
	n.machine.ResetConnections()
	full := n.machine.Inject(simio.Fault{Ops: simio.Write, Err: errNoSpace, Times: 3})
	if c.settle(3); full.Hits() != 3 {
		c.fail("the disk was full %d times", full.Hits())
	}
	c.wantNoFencing()
}
