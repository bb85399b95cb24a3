package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/metadata"
)

func TestClusterSendsClientsToTheRightReplica(t *testing.T) {
	c := startCluster(t)
	id := c.create("orders", 1, 2)
	leader, follower, stranger := c.dial(1), c.dial(2), c.dial(3)
	leader.mustProduce("orders")

	resp, refused := follower.produce("orders", -1)
	follower.wantCode("produce to a follower", refused.ErrorCode, kerr.NotLeaderForPartition)
	if refused.CurrentLeader.LeaderID != 1 || len(resp.Brokers) != 1 || resp.Brokers[0].Port != int32(c.members[1].Addrs()[0].Port()) {
		t.Errorf("the hint is %+v, at %+v", refused.CurrentLeader, resp.Brokers)
	}
	if got := stranger.fetch(fetchOf(16, "", id, 0)); got.ErrorCode != kerr.NotLeaderForPartition.Code || got.CurrentLeader.LeaderID != 1 {
		t.Errorf("a node without a replica answers %+v", got)
	}

	if got := follower.fetchOnceServed(fetchOf(11, "orders", id, 0)); len(got.RecordBatches) == 0 {
		t.Errorf("the follower answers %+v", got)
	}
	follower.wantCode("an old fetch", follower.fetch(fetchOf(10, "orders", id, 0)).ErrorCode, kerr.NotLeaderForPartition)
	follower.wantCode("past its end", follower.fetch(fetchOf(11, "orders", id, 5)).ErrorCode, kerr.OffsetNotAvailable)
	follower.wantCode("its start, for a consumer", follower.listOffset(7, -1, -2).ErrorCode, kerr.NotLeaderForPartition)
	follower.wantCode("its start, for a tool", follower.listOffset(7, -2, -2).ErrorCode, nil)

	for rack, want := range map[string]int32{"rack-1": -1, "rack-2": 2, "rack-3": -1, "elsewhere": -1, "": -1} {
		req := fetchOf(16, "", id, 0)
		req.Rack = rack
		if got := leader.fetch(req); got.PreferredReadReplica != want || (len(got.RecordBatches) == 0) != (want >= 0) || got.HighWatermark != 1 {
			t.Errorf("a consumer in %q gets %+v", rack, got)
		}
	}

	// Both fetches wait at the end when their replicas are moved away.
	parked := fetchOf(16, "", id, 1)
	leader.send(parked)
	follower.send(parked)
	stranger.wantCode("reassign", stranger.reassign("orders", 3), nil)
	for _, a := range []*adminConn{leader, follower} {
		a.wantCode("a parked fetch", receive[*kmsg.FetchResponse](a, parked).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	}
	c.awaitPartition("orders", "the move", func(p *metadata.Partition) bool { return p.Leader == 3 && len(p.Replicas) == 1 })
	if got := stranger.fetch(fetchOf(16, "", id, 0)); len(got.RecordBatches) == 0 || len(leader.logDirs()[0].Topics) > 0 {
		t.Errorf("after the move, the new leader answers %+v and the old one holds %+v", got, leader.logDirs())
	}
}

func TestClusterSendsNoConsumerToAFollowerWithoutItsListener(t *testing.T) {
	c := startCluster(t, func(cfg *broker.Config) {
		if cfg.NodeID != 2 {
			cfg.Listeners = append(cfg.Listeners, cfg.Listeners[0])
		}
	})
	req := fetchOf(16, "", c.create("orders", 1, 2, 3), 0)
	first, second := c.dial(1), dialAdmin(t, c.members[1].Addrs()[1].String())
	first.mustProduce("orders")

	req.Rack = "rack-3"
	if got := second.fetch(req); got.PreferredReadReplica != 3 {
		t.Errorf("near a follower that has its listener, a consumer gets %+v", got)
	}
	req.Rack = "rack-2"
	if got := first.fetch(req); got.PreferredReadReplica != 2 {
		t.Errorf("on the listener that all have, a consumer gets %+v", got)
	}
	if got := second.fetch(req); got.PreferredReadReplica != -1 || len(got.RecordBatches) == 0 {
		t.Errorf("near a follower that lacks its listener, a consumer gets %+v", got)
	}
}

func (a *adminConn) fetchOnceServed(req *kmsg.FetchRequest) (got kmsg.FetchResponseTopicPartition) {
	eventually(a.T, "a fetch to be served", func() bool {
		got = a.fetch(req)
		return got.ErrorCode == 0
	})
	return got
}

func (a *adminConn) listOffset(version int16, replicaID int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	p := kmsg.ListOffsetsRequestTopicPartition{Timestamp: timestamp, CurrentLeaderEpoch: -1}
	return askAdmin[*kmsg.ListOffsetsResponse](a, version, &kmsg.ListOffsetsRequest{
		ReplicaID: replicaID, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}},
	}).Topics[0].Partitions[0]
}

func TestClusterListsNoLatestOffsetUntilANewLeaderKnowsIt(t *testing.T) {
	c := startCluster(t)
	c.create("orders", 2, 3)
	follower := c.stop(3)
	c.awaitPartition("orders", "a lone leader", func(p *metadata.Partition) bool { return len(p.ISR) == 1 })
	if _, got := c.dial(2).produce("orders", 1); got.ErrorCode != 0 {
		t.Fatalf("got %+v", got)
	}
	c.start(c.stop(2))

	const latest, earliest, anyTime = -1, -2, 0
	a := c.dial(2)
	a.wantCode("latest", a.listOffset(5, -1, latest).ErrorCode, kerr.OffsetNotAvailable)
	a.wantCode("latest, for an old client", a.listOffset(4, -1, latest).ErrorCode, kerr.LeaderNotAvailable)
	a.wantCode("by time", a.listOffset(5, -1, anyTime).ErrorCode, kerr.OffsetNotAvailable)
	a.wantCode("earliest", a.listOffset(5, -1, earliest).ErrorCode, nil)
	c.start(follower)
	eventually(t, "the record to be committed", func() bool { return a.listOffset(5, -1, latest).Offset == 1 })
}

func (a *adminConn) logDirs() []kmsg.DescribeLogDirsResponseDir {
	return askAdmin[*kmsg.DescribeLogDirsResponse](a, 5, &kmsg.DescribeLogDirsRequest{}).Dirs
}

func TestClusterKeepsCommittedOffsetsWhenTheCoordinatorStops(t *testing.T) {
	c := startCluster(t)
	c.create("orders", 1, 2, 3)
	old := c.dial(1).findCoordinator(4, 0, "readers").NodeID
	c.await("every copy of the groups' log", func(image *metadata.Image) bool {
		offsets := image.Topic(metadata.OffsetsTopic)
		return offsets != nil && len(offsets.Partitions[0].ISR) == 3
	})
	commit := &kmsg.OffsetCommitRequest{Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 42}},
	}}}
	commitTo := func(a *adminConn) int16 {
		return askAdmin[*kmsg.OffsetCommitResponse](a, 8, commit).Topics[0].Partitions[0].ErrorCode
	}
	coordinator, other := c.dial(old), c.dial(old%3+1)
	eventually(t, "a commit", func() bool { return commitTo(coordinator) == 0 })
	other.wantCode("a commit to a follower", commitTo(other), kerr.NotCoordinator)

	c.stop(old)
	c.await("the fence", func(image *metadata.Image) bool { b, _ := image.Broker(old); return b.Fenced })
	successor := c.dial(other.findCoordinator(4, 0, "readers").NodeID)
	var got *kmsg.OffsetFetchResponse
	eventually(t, "the successor to load", func() bool {
		got = askAdmin[*kmsg.OffsetFetchResponse](successor, 7, &kmsg.OffsetFetchRequest{Group: "readers"})
		return got.ErrorCode != kerr.CoordinatorLoadInProgress.Code
	})
	if len(got.Topics) != 1 || got.Topics[0].Partitions[0].Offset != 42 {
		t.Errorf("the successor has %+v", got)
	}
}

func TestClusterHoldsAnswersUntilADeadLeaderIsReplaced(t *testing.T) {
	c := startCluster(t, func(cfg *broker.Config) {
		cfg.Settings = clusterSettings(t, cfg.NodeID, "controlled.shutdown.enable", "false")
	})
	c.create("orphan", 3, 1)
	c.create("safe", 1)
	asker, find := c.dial(1), &kmsg.FindCoordinatorRequest{Version: 3}
	tries := 0
	eventually(t, "a group that node 3 coordinates", func() bool {
		tries++
		find.CoordinatorKey = fmt.Sprint("group-", tries)
		return asker.findCoordinator(find.Version, 0, find.CoordinatorKey).NodeID == 3
	})
	second := c.stop(2)
	c.stop(3) // With no quorum left, nobody can fence it.
	eventually(t, "the quorum to be missed", func() bool { return c.members[1].Ready() != nil })

	waiting, req := c.dial(1), metadataFor("orphan")
	req.Version = 13
	waiting.send(req)
	asker.send(find)
	if got := c.dial(1).lookUp("safe"); got.Partitions[0].Leader != 1 {
		t.Errorf("meanwhile, another topic is %+v", got)
	}
	c.start(second)
	if got := receive[*kmsg.MetadataResponse](waiting, req).Topics[0].Partitions[0]; got.Leader != 1 {
		t.Errorf("the first answer is %+v", got)
	}
	if got := receive[*kmsg.FindCoordinatorResponse](asker, find); got.ErrorCode != 0 || got.NodeID == 3 {
		t.Errorf("the first coordinator is %+v", got)
	}
}
