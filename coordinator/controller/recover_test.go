package controller

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"millrace/netio"
)

// recover runs on a stopped node. It returns nothing if the machine went down.
func (n *testNode) recover(apply bool) (r Recovery) {
	n.Helper()
	n.boot()
	var err error
	done := false
	job := &netio.Job{Work: func() { r, err = Recover(n.sys, testDir, n.broker.ID, apply, nil) }, Done: func() { done = true }}
	if n.run(n.loop, func() { n.loop.Go(job) }, func() bool { return done }) {
		n.must(err)
	}
	n.machine.PowerCut()
	return r
}

func TestRecoveryKeepsAllThatTheSurvivorHolds(t *testing.T) {
	c := startedCluster(t, 1, 3)
	survivor := c.leader()
	others, cluster := c.allBut(survivor), survivor.cluster
	c.mustCreate(survivor)
	given := others[0].producerID()
	c.isolate(survivor)
	if c.tryCreate(survivor) == nil {
		c.fail("a minority committed")
	}
	c.topics = append(c.topics, "t2") // In its log, though never committed.
	for _, n := range c.nodes {
		n.machine.Kill()
	}
	c.world.Heal()

	before := survivor.readLog()
	preview := survivor.recover(false)
	if !bytes.Equal(survivor.readLog(), before) || !slices.Equal(preview.Dropped, []int32{others[0].broker.ID, others[1].broker.ID}) || len(preview.Losses) != 6 {
		c.fail("the preview wrote, or is wrong: %+v", preview)
	}
	survivor.recover(true)
	c.launch(survivor)
	if c.settle(1); survivor.cluster != cluster || survivor.image.BrokerCount() != 1 || survivor.producerID() <= given {
		c.fail("cluster %s has %d brokers", survivor.cluster, survivor.image.BrokerCount())
	}

	c.launch(others...)
	for _, n := range others {
		c.wantFailure(n, "recovered without it")
		n.wipe()
	}
	c.launch(others...)
	c.settle(3)
}

func TestRecoveryIsAtomic(t *testing.T) {
	for step, finished := 1, false; !finished; step++ {
		c := startedCluster(t, uint64(step), 3)
		survivor := c.follower()
		c.mustCreate(survivor)
		for _, n := range c.nodes {
			n.machine.Kill()
		}
		survivor.machine.PowerCutAtStep(survivor.machine.Steps() + step)
		finished = survivor.recover(true).Dropped != nil
		survivor.machine.PowerCutAtStep(0)
		if again := survivor.recover(true); finished && len(again.Dropped) != 0 {
			c.fail("a finished recovery did not last")
		}
		c.launch(survivor)
		c.settle(1)
	}
}

func TestLogRestoredFromABackupStopsItsNode(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.follower()
	backup := n.readLog()
	c.mustCreate(n)
	c.world.RunFor(time.Second)
	n.machine.Kill()
	n.must(netio.WriteFile(n.machine.FS(), testLog, backup))
	c.launch(n)
	c.wantFailure(n, "though this node has acknowledged")
}
