package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
)

func TestFollowerAnswersWithTheLeadersOutcomes(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.follower()
	own := AlterSettings{Resource: Resource{BrokerResource, fmt.Sprint(n.broker.ID)}, Edits: []settings.Edit{{Name: "log.retention.ms", Value: new("5")}}}
	got := n.submit(only(create("t", 2), create("twice", 1), create("twice", 1), own, n.controller.CreateOffsetsTopic(n.image)))[0]
	if s := got[0].Topic; got[0].Err != nil || s.ID != n.image.Topic("t").ID || s.Partitions != 2 || s.ReplicationFactor != 3 {
		t.Errorf("the topic: %+v, %v", s, got[0].Err)
	}
	if n.wantError(got[1].Err, kerr.InvalidRequest); !got[2].Repeat || got[3].Err != nil || got[4].Err != nil {
		t.Errorf("got %+v", got)
	}
	n.wantError(n.change(CreateTopic{Name: "wide", Partitions: 1, ReplicationFactor: 4}), kerr.InvalidReplicationFactor)

	id := n.image.Topic("t").ID
	n.must(n.change(DeleteTopic{ID: id}))
	n.run(n.shard, func() { n.controller.ConfirmRemoved(n.shard, n.broker.ID, id) }, func() bool { return slices.Collect(n.image.Deleted(n.broker.ID)) == nil })
}

func TestEntriesAreBounded(t *testing.T) {
	c := startedCluster(t, 1, 3)
	var changes []Change
	for i := range MaxChanges {
		group := Resource{GroupResource, fmt.Sprint(i, strings.Repeat("g", 1000))}
		changes = append(changes, AlterSettings{Resource: group, Edits: []settings.Edit{{Name: "consumer.session.timeout.ms", Value: new("50000")}}})
	}
	n := c.leader()
	n.wantError(n.submit(only(changes...))[0][0].Err, kerr.PolicyViolation)
	if c.mustCreate(n); slices.Collect(n.image.GroupsWithSettings()) != nil {
		t.Error("a refused request left a trace")
	}
}

func TestToldRecordsPassAFloodAndWaitOutAnElection(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n, leader := c.follower(), c.leader()
	n.must(n.change(create("t", 2)))
	tell := func(partition int32) (shown func() bool) {
		home := func() metadata.Home {
			p := n.image.Topic("t").Partitions[partition]
			return p.Homes[slices.Index(p.Replicas, n.broker.ID)]
		}
		report := &metadata.ReportReplica{
			Node: n.broker.ID, BrokerEpoch: n.sees(n).Epoch, Topic: n.image.Topic("t").ID, Partition: partition,
			Since: home().Since, State: metadata.ReplicaPresent, Dir: n.broker.Dirs[0],
		}
		n.shard.Post(&netio.Task{Run: func() { n.controller.Tell(n.shard, report) }})
		return func() bool { return home().Dir == report.Dir }
	}

	large, flooding := only(slices.Repeat([]Change{RemoveBroker{ID: 99}}, MaxChanges)...), true
	var flood func([]Outcome)
	flood = func([]Outcome) {
		if flooding {
			leader.controller.Submit(leader.shard, large, flood)
		}
	}
	leader.run(leader.shard, func() { flood(nil); flood(nil); flood(nil) }, func() bool { return !leader.controller.desk.clients.empty() })
	c.within(time.Second, "the report shows", tell(0))
	flooding = false

	leader.machine.Kill()
	c.until("the death is noticed", func() bool { return n.controller.Leader() != leader.broker.ID })
	c.within(time.Second, "the report shows", tell(1))
}

func TestAnyNodeDescribesTheQuorum(t *testing.T) {
	c := startedCluster(t, 1, 3)
	learner, dead := c.joiner(4, c.nodes[0]), c.follower()
	c.launch(learner)
	c.settle(3)
	dead.machine.Kill()
	c.world.RunFor(5 * time.Second)
	for _, n := range c.live() {
		var q Quorum
		n.run(n.shard, func() { n.controller.DescribeQuorum(n.shard, func(got Quorum, _ *metadata.Error) { q = got }) }, func() bool { return q.Term > 0 })
		for i, m := range q.Members {
			node, now := c.nodes[i], n.machine.Now()
			fresh := m.Match == q.Commit && now.Sub(m.LastHeard) < time.Second && now.Sub(m.LastCaughtUp) < time.Second
			if m.Addr != node.broker.Peer || m.Voter != (node != learner) || fresh != (node != dead) {
				t.Errorf("node %d says %+v", n.broker.ID, m)
			}
		}
		if q.Leader != c.leader().broker.ID || len(q.Members) != 4 {
			t.Errorf("node %d says %+v", n.broker.ID, q)
		}
	}
}

func TestPlanningIsBoundedEvenWhenItRecordsNothing(t *testing.T) {
	c := newTestCluster(t, 1, 3)
	for _, n := range c.nodes {
		n.static["max.partitions"] = fmt.Sprint(fullWork)
	}
	c.launch(c.nodes...)
	c.settle(3)
	n := c.leader()
	large := func(name string) Change { return CreateTopic{Name: name, Partitions: fullWork, ReplicationFactor: 1} }
	req, before := Request{Changes: []Change{large("a"), large("b")}, ValidateOnly: true}, n.controller.quorum.Applied()
	got := n.submit(req, req)
	if n.wantError(got[1][1].Err, kerr.PolicyViolation); got[1][0].Err != nil || n.controller.quorum.Applied() != before+2 {
		t.Errorf("got %v in %d batches", got[1][0].Err, n.controller.quorum.Applied()-before)
	}
}
