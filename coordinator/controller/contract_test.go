package controller

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/netio/simio"
)

// refuseOneChange fills a lone node's disk for a while, which has it make its Raft node anew.
func (n *testNode) refuseOneChange() {
	n.Helper()
	noSpace := n.machine.Inject(simio.Fault{Ops: simio.Write, Err: errNoSpace})
	n.wantError(n.change(CreateTopic{Name: "refused", Partitions: 1, ReplicationFactor: 1}), kerr.KafkaStorageError)
	noSpace.Lift()
}

// The commit index waits behind the snapshot, and is dropped with the refused write.
func TestDiskFillsDuringASnapshot(t *testing.T) {
	n := newTestNode(t, 1).start()
	slow := n.machine.Inject(simio.Fault{Ops: simio.Sync, Path: testLog + ".tmp", Delay: time.Second})
	for i := 0; slow.Hits() == 0; i++ {
		n.must(n.change(create(fmt.Sprint("t", i), 1)))
		n.world.RunFor(50 * time.Millisecond)
	}
	n.refuseOneChange()
	n.must(n.change(create("taken", 1)))
	n.machine.PowerCut()
	if n.start(); n.image.Topic("refused") != nil || n.image.Topic("taken") == nil {
		t.Error("the log does not hold exactly what was acknowledged")
	}
}

// The stored snapshot still lists three voters.
func TestDiskFillsAfterAClusterHasShrunkToOne(t *testing.T) {
	c := startedCluster(t, 1, 3)
	last := c.leader()
	for _, n := range c.allBut(last) {
		last.must(last.change(RemoveBroker{ID: n.broker.ID}))
		c.wantFailure(n, "decommissioned")
	}
	c.settle(1)
	last.refuseOneChange()
	c.mustCreate(last)
}

// growImage makes a snapshot larger than any other message of Raft's, and than all that the sockets hold.
func (c *testCluster) growImage() {
	c.Helper()
	leader := c.leader()
	for i := 0; len(leader.image.Snapshot()) < 2<<20; i++ {
		leader.must(leader.change(CreateTopic{Name: fmt.Sprint("large", i), Partitions: 9000, ReplicationFactor: 2}))
	}
}

// Raft's heartbeats wait behind the snapshot, for many election timeouts.
func TestSlowSnapshotOfMegabytesDisturbsNobody(t *testing.T) {
	c := startedCluster(t, 1, 3)
	c.growImage()
	leader := c.leader()
	term, n := leader.controller.quorum.Term(), c.joiner(4, leader)
	c.world.Delay(leader.machine, n.machine, 150*time.Millisecond)
	c.launch(n)
	c.until("the snapshot is on its way", func() bool { return leader.controller.quorum.Peer(4).Busy() })
	began := c.world.Elapsed()
	c.mustCreate(leader)
	c.until("the snapshot arrives", func() bool { return n.controller.quorum.Applied() > 0 })
	if took := c.world.Elapsed() - began; took < 2*time.Second {
		c.fail("it took only %v, so no timeout was tried", took)
	}
	c.world.RunFor(time.Second)
	if leader.controller.quorum.Peer(4).Busy() {
		c.fail("the snapshot is being sent again")
	}
	if c.settle(3); leader.controller.quorum.Term() != term {
		c.fail("there was an election")
	}
	c.wantNoFencing(n)
}

// The leader cannot hear a majority until the snapshot has arrived, and so steps down meanwhile.
func TestQuorumWaitsForAVoterThatNeedsASlowSnapshot(t *testing.T) {
	c := startedCluster(t, 1, 3)
	leader, behind := c.leader(), c.follower()
	behind.machine.Kill()
	c.growImage()
	for range 2 * quorum.MaxReplayed {
		c.mustCreate(leader)
	}
	c.follower().machine.Kill()
	c.world.Delay(leader.machine, behind.machine, 100*time.Millisecond)
	c.launch(behind)
	c.until("the snapshot is on its way", func() bool { return leader.controller.quorum.Peer(behind.broker.ID).Busy() })
	behind.machine.PowerCut()
	c.launch(behind)
	c.settle(3)
	c.mustCreate(behind)
}
