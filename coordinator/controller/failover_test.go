package controller

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/netio/simio"
)

func (c *testCluster) fencedWithin(limit time.Duration, victim *testNode) {
	c.Helper()
	c.within(limit, "the others see the node fenced", func() bool {
		return !slices.ContainsFunc(c.allBut(victim), func(n *testNode) bool { return !n.sees(victim).Fenced })
	})
}

// The limits are of virtual time, which the seed decides.
func TestLostNodeIsFencedAndComesBack(t *testing.T) {
	type fault struct {
		limit  time.Duration
		strike func(*testCluster, *testNode)
	}
	cut := func(inbound bool) func(*testCluster, *testNode) {
		return func(c *testCluster, victim *testNode) {
			for _, n := range c.allBut(victim) {
				if inbound {
					c.world.Cut(n.machine, victim.machine)
				} else {
					c.world.Cut(victim.machine, n.machine)
				}
			}
		}
	}
	for name, f := range map[string]fault{
		"killed":   {400 * time.Millisecond, func(_ *testCluster, n *testNode) { n.machine.Kill() }},
		"isolated": {2 * time.Second, (*testCluster).isolate},
		"mute":     {2 * time.Second, cut(false)},
		"deaf":     {2500 * time.Millisecond, cut(true)},
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(8, func(seed uint64) {
				size := []int{3, 5}[seed/2%2]
				c := startedCluster(t, seed, size)
				c.world.RunFor(2*time.Second + time.Duration(seed)*time.Millisecond)
				victim := []*testNode{c.leader(), c.follower()}[seed%2]
				c.createOn(c.leader(), nil)
				c.world.RunFor(time.Duration(seed%7) * 100 * time.Microsecond)
				f.strike(c, victim)
				c.fencedWithin(f.limit, victim)
				c.mustCreate(c.allBut(victim)[0])
				if c.world.Heal(); !victim.machine.Running() {
					c.launch(victim)
				}
				c.settle(size)
				c.wantNoFencing(victim)
			})
		})
	}
}

func TestResetsClockJumpsAndAHealedNetworkFenceNobody(t *testing.T) {
	eachSeed(4, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		for _, n := range c.nodes {
			n.machine.ResetConnections()
			n.machine.JumpClock(time.Hour)
			c.world.RunFor(time.Second)
		}
		former := c.leader()
		c.wantNoFencing()
		for _, n := range c.nodes {
			c.isolate(n)
		}
		c.world.RunFor(10 * time.Second)
		c.world.Heal()
		c.settle(3)
		c.wantNoFencing(former)
	})
}

func TestSlowDisksFenceNobody(t *testing.T) {
	eachSeed(4, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		slow := [][]*testNode{c.nodes, {c.leader()}, {c.follower()}}[seed%3]
		for _, n := range slow {
			n.machine.Inject(simio.Fault{Ops: simio.Sync, Delay: 300 * time.Millisecond})
		}
		for range 3 {
			for _, n := range c.nodes {
				c.mustCreate(n)
			}
		}
		c.wantNoFencing()
		victim := c.leader()
		victim.machine.Kill()
		c.fencedWithin(10*time.Second, victim)
	})
}

func TestStalledOrFullDiskDoesNotWedgeTheCluster(t *testing.T) {
	faults := []simio.Fault{{Ops: simio.Sync, Stall: true}, {Ops: simio.Write, Err: errNoSpace}}
	eachSeed(8, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		victim := []*testNode{c.leader(), c.follower()}[seed%2]
		fault := victim.machine.Inject(faults[seed/2%2])
		for _, n := range c.allBut(victim) {
			c.mustCreate(n)
		}
		c.fencedWithin(6*time.Second, victim)
		if err := c.tryCreate(victim); err == nil || err.Kind != kerr.RequestTimedOut {
			c.fail("a node that cannot show a change answered %v", err)
		}
		if c.fencedWithin(0, victim); !strings.Contains(victim.controller.Waiting(), "disk") {
			c.fail("it does not say why it lags")
		}
		fault.Lift()
		c.settle(3)
		c.until("it waits no more", func() bool { return victim.controller.Waiting() == "" })
		c.wantNoFencing(victim)
	})
}

// A node whose disk takes nothing must cast no vote, and acknowledge no entry.
func TestNothingCountsBeforeItIsDurable(t *testing.T) {
	c := startedCluster(t, 1, 3)
	leader, dead := c.leader(), c.follower()
	dead.machine.Kill()
	c.fencedWithin(time.Second, dead)
	stalled := c.follower()
	fault := stalled.machine.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
	if c.tryCreate(leader) == nil {
		c.fail("an entry was committed on one disk")
	}
	fault.Lift()
	c.settle(3)
	stalled.machine.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
	leader.machine.Kill()
	c.launch(leader)
	if c.world.RunUntil(func() bool { return c.leader() != nil }, 20*time.Second) {
		c.fail("a leader was elected on one disk")
	}
}

func TestRequestWaitsOutAnElectionButNotForEver(t *testing.T) {
	c := startedCluster(t, 1, 3)
	old, asked := c.leader(), c.follower()
	old.machine.Kill()
	c.until("the death is noticed", func() bool { return asked.controller.Leader() != old.broker.ID })
	c.mustCreate(asked)
	c.allBut(asked)[0].machine.Kill()
	c.until("no leader", func() bool { return asked.controller.Leader() < 0 })
	if err := c.tryCreate(asked); err == nil || err.Kind != kerr.RequestTimedOut || asked.producerID() >= 0 {
		c.fail("without a quorum: %v", err)
	}
}

func TestDeposedLeaderVouchesForNothing(t *testing.T) {
	c := startedCluster(t, 1, 3)
	old := c.leader()
	c.mustCreate(old)
	c.isolate(old)
	old.wantError(old.change(create(c.topics[0], 1)), kerr.RequestTimedOut) // Not that it exists.
}

func TestLeaveHandsOverAtOnce(t *testing.T) {
	leave := func(c *testCluster, n *testNode) (took time.Duration) {
		began, left := c.world.Elapsed(), false
		n.run(n.loop, func() { n.controller.Leave(func() { left = true }) }, func() bool { return left })
		return c.world.Elapsed() - began
	}
	eachSeed(4, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		for range 2 {
			n := []*testNode{c.leader(), c.follower()}[seed%2]
			if took := leave(c, n); took > 500*time.Millisecond || !n.sees(n).Stopping || c.leader() == nil || c.leader() == n {
				c.fail("after %v: %+v", took, n.sees(n))
			}
			c.world.RunFor(2 * time.Second)
			c.fencedWithin(0, n)
			n.stop()
			c.launch(n)
			c.settle(3)
		}
		for _, n := range c.nodes {
			if took := leave(c, n); took > 500*time.Millisecond {
				c.fail("node %d took %v", n.broker.ID, took)
			}
			n.stop()
		}
	})
}

func TestCrashAtAnyStepOfAChange(t *testing.T) {
	prepare := func(seed uint64) *testCluster {
		c := newTestCluster(t, seed, 3)
		for _, n := range c.nodes {
			n.static["metadata.log.max.record.bytes.between.snapshots"] = "300"
		}
		c.launch(c.nodes...)
		c.settle(3)
		return c
	}
	var story func(c *testCluster)
	story = func(c *testCluster) {
		if n := c.nodes[c.named%3]; c.named < 5 && n.machine.Running() && n.ready {
			c.createOn(n, func(*metadata.Error) { story(c) })
		}
	}
	crashEverywhere(t, prepare, func(c *testCluster) {
		story(c)
		c.world.RunFor(200 * time.Millisecond)
	}, func(*testNode) {})
}

const longestFault = 4 * time.Second

// storm strikes at random while every node takes requests.
func storm(t *testing.T, seed uint64) *testCluster {
	size := []int{3, 5}[seed%2]
	c := newTestCluster(t, seed, size)
	c.joiner(9, c.nodes[0])
	for _, n := range c.nodes {
		n.static["metadata.log.max.record.bytes.between.snapshots"] = "1KiB"
	}
	c.launch(c.nodes...)
	c.settle(size)
	random, ids := c.world.Rand(), map[int64]bool{}
	takeID := func(id int64, err *metadata.Error) {
		if err == nil && ids[id] {
			t.Errorf("seed %d: producer id %d was given twice", seed, id)
		}
		ids[id] = true
	}
	wipeAt := random.IntN(60)
	for round := range 60 {
		n, other := c.nodes[random.IntN(size+1)], c.nodes[random.IntN(size+1)]
		if leader := c.leader(); leader != nil && random.IntN(3) == 0 {
			n = leader
		}
		if c.strike(n, other); round == wipeAt {
			n.wipe()
		}
		for _, n := range c.live() {
			if n.ready {
				c.createOn(n, nil)
				n.shard.Post(&netio.Task{Run: func() { n.controller.NewProducerID(n.shard, takeID) }})
			}
		}
		c.world.RunFor(time.Duration(random.IntN([]int{2e3, 2e5, 1e6}[random.IntN(3)])) * time.Microsecond)
	}
	c.world.Heal()
	c.world.RunFor(longestFault)
	c.relaunch()
	if c.settle(size); len(c.live()) != len(c.nodes) {
		c.fail("a node has failed")
	}
	return c
}

func (c *testCluster) relaunch() {
	for _, n := range c.nodes {
		if errors.Is(n.failure, raftlog.ErrFull) { // While it made or mended its log.
			n.machine.Kill()
		}
		if !n.machine.Running() {
			c.launch(n)
		}
	}
}

func (c *testCluster) strike(n, other *testNode) {
	random := c.world.Rand()
	disk := func(f simio.Fault) {
		c.world.After(time.Duration(random.Int64N(int64(longestFault))), n.machine.Inject(f).Lift)
	}
	switch random.IntN(17) {
	case 0:
		n.machine.Kill()
	case 1:
		n.machine.PowerCut()
	case 2:
		for _, n := range c.nodes {
			n.machine.PowerCut()
		}
		c.relaunch()
	case 3:
		c.world.Cut(n.machine, other.machine)
	case 4:
		c.isolate(n)
	case 5:
		n.machine.ResetConnections()
	case 6:
		disk(simio.Fault{Ops: simio.Sync, Stall: true})
	case 7:
		disk(simio.Fault{Ops: simio.Sync, Delay: 50 * time.Millisecond})
	case 8:
		disk(simio.Fault{Ops: simio.Write, Err: errNoSpace})
	case 9:
		n.machine.Pause()
		c.world.After(time.Duration(random.Int64N(int64(longestFault))), n.machine.Resume)
	case 10, 11:
		c.world.Heal()
	default:
		c.relaunch()
	}
}

func TestStormLosesNothing(t *testing.T) {
	created := 0
	eachSeed(4, func(seed uint64) {
		c := storm(t, seed)
		created += len(c.topics)
		c.world.Close()
	})
	if created < 40 {
		t.Errorf("only %d topics were acknowledged", created)
	}
}

func TestSameSeedSameCluster(t *testing.T) {
	if a, b := storm(t, 100), storm(t, 100); a.world.TraceHash() != b.world.TraceHash() {
		t.Error("the runs differ")
	}
}

func TestPausedProcessFencesNobodyElse(t *testing.T) {
	eachSeed(6, func(seed uint64) {
		c := startedCluster(t, seed, []int{3, 1}[seed%2])
		c.launch(c.joiner(4, c.nodes[0]))
		c.settle(len(c.nodes) - 1)
		c.world.RunFor(5 * time.Second)
		paused := [][]*testNode{{c.leader()}, {c.follower()}, c.nodes}[seed%3]
		for _, n := range paused {
			n.machine.Pause()
		}
		c.world.RunFor(time.Minute)
		for _, n := range paused {
			n.machine.Resume()
		}
		c.world.RunFor(2 * time.Second)
		if c.settle(len(c.nodes) - 1); len(paused) > 1 {
			paused = nil
		}
		c.wantNoFencing(paused...)
	})
}

// Others' votes alone could elect it, and after a crash it would lead in that term again.
func TestCandidateAsksNobodyUntilItsTermIsDurable(t *testing.T) {
	c := startedCluster(t, 1, 5)
	old, first := c.leader(), c.follower()
	first.machine.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
	old.machine.Kill()
	c.until("a new leader", func() bool { return c.leader() != nil })
	if c.leader() == first {
		c.fail("it leads in a term that its disk does not know")
	}
	c.mustCreate(c.leader())
}
