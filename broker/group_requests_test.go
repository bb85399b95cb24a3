package broker_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
)

const offsetsTopic = "__consumer_offsets"

func (a *adminConn) findCoordinator(version int16, kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	a.Helper()
	req := &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}}
	got := askAdmin[*kmsg.FindCoordinatorResponse](a, version, req)
	if version >= 4 {
		return got.Coordinators[0]
	}
	return kmsg.FindCoordinatorResponseCoordinator{ErrorCode: got.ErrorCode, NodeID: got.NodeID, Host: got.Host, Port: got.Port}
}

// group returns a group's id, once its coordinator serves.
func (a *adminConn) group() string {
	a.Helper()
	id := a.prefix + "g"
	a.await("a coordinator", func() bool {
		return a.findCoordinator(6, 0, id).ErrorCode == 0 && a.fetchOffsets(8, id, "").ErrorCode == 0
	})
	return id
}

func (a *adminConn) commit(version int16, group string, topic kmsg.CreateTopicsResponseTopic, offset int64, metadata string) int16 {
	a.Helper()
	req := &kmsg.OffsetCommitRequest{Group: group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: &metadata}},
	}}}
	return askAdmin[*kmsg.OffsetCommitResponse](a, version, req).Topics[0].Partitions[0].ErrorCode
}

// fetchOffsets asks for all of a group's offsets if topic is empty, and gives any
// version's answer in the newest form.
func (a *adminConn) fetchOffsets(version int16, group, topic string, partitions ...int32) kmsg.OffsetFetchResponseGroup {
	a.Helper()
	req := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if topic != "" {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, Partitions: partitions}}
	}
	got := askAdmin[*kmsg.OffsetFetchResponse](a, version, req)
	if version >= 8 {
		return got.Groups[0]
	}
	out := kmsg.OffsetFetchResponseGroup{ErrorCode: got.ErrorCode, Topics: make([]kmsg.OffsetFetchResponseGroupTopic, len(got.Topics))}
	for i, t := range got.Topics {
		for _, p := range t.Partitions {
			out.Topics[i].Partitions = append(out.Topics[i].Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
		}
	}
	return out
}

func TestGroupCoordinatorIsFoundAtEveryVersion(t *testing.T) {
	a := likeKafka(t)
	id := a.group()
	for v := int16(0); v <= 6; v++ {
		if got := a.findCoordinator(v, 0, id); got.ErrorCode != 0 || got.NodeID != 1 || fmt.Sprint(got.Host, ":", got.Port) != a.conn.RemoteAddr().String() {
			t.Errorf("version %d: %+v", v, got)
		}
	}
	a.wantCode("a share key too early", a.findCoordinator(5, 2, id).ErrorCode, kerr.InvalidRequest)
	if got := a.lookUp(offsetsTopic); !got.IsInternal || len(got.Partitions) != 50 {
		t.Errorf("%s: %+v", offsetsTopic, got)
	}
	a.wantSetting(topicOwner(offsetsTopic), "cleanup.policy", "compact", kmsg.ConfigSourceDynamicTopicConfig)
}

func TestGroupOffsetsAtEveryVersion(t *testing.T) {
	a := likeKafka(t)
	id, topic := a.group(), a.create("t", 1)
	for v := int16(1); v <= 10; v++ {
		a.wantCode("commit", a.commit(max(v, 2), id, topic, int64(v), "note"), nil)
		name := ""
		if v == 1 {
			name = topic.Topic
		}
		got := a.fetchOffsets(v, id, name, 0)
		if len(got.Topics) != 1 || got.Topics[0].Partitions[0].Offset != int64(v) || *got.Topics[0].Partitions[0].Metadata != "note" {
			t.Errorf("version %d: %+v", v, got)
		}
	}
	described := askAdmin[*kmsg.DescribeGroupsResponse](a, 6, &kmsg.DescribeGroupsRequest{Groups: []string{id, "no-such"}, IncludeAuthorizedOperations: true}).Groups
	if described[0].State != "Empty" || described[0].AuthorizedOperations != 3400 || described[1].AuthorizedOperations >= 0 {
		t.Errorf("described: %+v", described)
	}
	deleted := askAdmin[*kmsg.DeleteGroupsResponse](a, 2, &kmsg.DeleteGroupsRequest{Groups: []string{id, id}}).Groups
	if len(deleted) != 1 || deleted[0].ErrorCode != 0 || a.groupType(id) != "" {
		t.Errorf("deleted: %+v", deleted)
	}
}

func TestGroupRequestsWithoutACoordinator(t *testing.T) {
	a := dialAdmin(t, startNode(t, nil))
	for what, code := range map[string]int16{
		"commit":    a.commit(9, "g", a.create("t", 1), 1, ""),
		"fetch 1":   a.fetchOffsets(1, "g", "t", 0).Topics[0].Partitions[0].ErrorCode,
		"fetch 7":   a.fetchOffsets(7, "g", "t", 0).ErrorCode,
		"fetch 9":   a.fetchOffsets(9, "g", "t", 0).ErrorCode,
		"join":      askAdmin[*kmsg.JoinGroupResponse](a, 0, joinRequest("g")).ErrorCode,
		"sync":      askAdmin[*kmsg.SyncGroupResponse](a, 5, &kmsg.SyncGroupRequest{Group: "g", ProtocolType: new("test"), Protocol: new("p")}).ErrorCode,
		"heartbeat": askAdmin[*kmsg.HeartbeatResponse](a, 4, &kmsg.HeartbeatRequest{Group: "g"}).ErrorCode,
		"describe":  askAdmin[*kmsg.ConsumerGroupDescribeResponse](a, 1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}).Groups[0].ErrorCode,
	} {
		a.wantCode(what, code, kerr.NotCoordinator)
	}
	a.wantCode("list", askAdmin[*kmsg.ListGroupsResponse](a, 5, &kmsg.ListGroupsRequest{}).ErrorCode, nil)

	a = dialAdmin(t, startNode(t, map[string]string{"max.partitions": "49"}))
	if got := a.findCoordinator(6, 0, "g"); got.ErrorCode != kerr.CoordinatorNotAvailable.Code || !strings.Contains(*got.ErrorMessage, "max.partitions") {
		t.Errorf("with no room for the topic: %+v", got)
	}
}

func TestGroupOffsetsTopicIsTheBrokersOwn(t *testing.T) {
	addr := startNode(t, quickGroups)
	a, topic := dialAdmin(t, addr), topicOwner(offsetsTopic)
	a.wantCode("create first", a.tryCreate(a.topicSpec(offsetsTopic, 1))[0].ErrorCode, kerr.InvalidRequest)
	a.group()
	a.wantCode("create again", a.tryCreate(a.topicSpec(offsetsTopic, 1))[0].ErrorCode, kerr.TopicAlreadyExists)
	a.wantCode("delete", a.tryDelete(kmsg.DeleteTopicsRequestTopic{Topic: new(offsetsTopic)})[0].ErrorCode, kerr.InvalidRequest)
	grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: offsetsTopic, Count: 99}}}
	a.wantCode("grow", askAdmin[*kmsg.CreatePartitionsResponse](a, 3, grow).Topics[0].ErrorCode, kerr.InvalidRequest)
	trim := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: offsetsTopic, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}}
	a.wantCode("trim", askAdmin[*kmsg.DeleteRecordsResponse](a, 2, trim).Topics[0].Partitions[0].ErrorCode, kerr.InvalidTopicException)
	a.wantCode("retention", a.alter(topic, setTo("cleanup.policy", "compact,delete")), kerr.InvalidConfig)
	a.wantCode("default policy", a.alter(topic, settingEdit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpDelete}), kerr.InvalidConfig)
	a.wantCode("harmless", a.alter(topic, setTo("segment.ms", "60000")), nil)

	forged := &kgo.Record{Topic: offsetsTopic, Key: []byte("k")}
	if err := newClient(t, addr).ProduceSync(patiently(t), forged).FirstErr(); !errors.Is(err, kerr.InvalidTopicException) {
		t.Errorf("produce: %v", err)
	}
}

func TestGroupAnswersAreBounded(t *testing.T) {
	a := dialAdmin(t, startNode(t, quickGroups))
	id, topic := a.group(), a.create("t", 1)
	a.wantCode("commit", a.commit(9, id, topic, 1, strings.Repeat("x", 4096)), nil)
	a.wantCode("one partition often", a.fetchOffsets(9, id, "t", make([]int32, 50_000)...).ErrorCode, kerr.InvalidRequest)
	described := askAdmin[*kmsg.DescribeGroupsResponse](a, 6, &kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{id}, 1000)}).Groups
	a.wantCode("the last repeat", described[10].ErrorCode, nil)
	a.wantCode("past the bound", described[11].ErrorCode, kerr.InvalidRequest)
}

func TestGroupSettings(t *testing.T) {
	a := likeKafka(t)
	const heartbeat = "consumer.heartbeat.interval.ms"
	group := settingsOwner{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: a.group()}
	listed := func() bool {
		got := askAdmin[*kmsg.ListConfigResourcesResponse](a, 1, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(group.ResourceType)}})
		return slices.ContainsFunc(got.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return r.Name == group.ResourceName })
	}
	a.wantSetting(group, heartbeat, "5000", kmsg.ConfigSourceDefaultConfig)
	a.wantCode("below the broker's bound", a.alter(group, setTo(heartbeat, "4999")), kerr.InvalidConfig)
	a.wantCode("unknown name", a.alter(group, setTo("retention.ms", "1")), kerr.InvalidConfig)
	a.wantCode("no group", a.alter(settingsOwner{ResourceType: group.ResourceType}, setTo(heartbeat, "6000")), kerr.InvalidRequest)
	a.wantCode("set", a.alter(group, setTo(heartbeat, "6000"), setTo("share.auto.offset.reset", "by_duration:PT1H")), nil)
	a.wantSetting(group, heartbeat, "6000", kmsg.ConfigSourceGroupConfig)
	a.await("the listing", listed)

	joined := askAdmin[*kmsg.ConsumerGroupHeartbeatResponse](a, 1, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group.ResourceName, MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	if joined.ErrorCode != 0 || joined.HeartbeatIntervalMillis != 6000 {
		t.Errorf("a member is told %+v", joined)
	}
	reset := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: group.ResourceType, ResourceName: group.ResourceName}}}
	a.wantCode("reset", askAdmin[*kmsg.AlterConfigsResponse](a, 2, reset).Resources[0].ErrorCode, nil)
	a.await("the end of the listing", func() bool { return !listed() })
}

func TestGroupDefaultOutsideItsBoundsStopsTheStart(t *testing.T) {
	cfg := nodeConfig(t, map[string]string{"group.consumer.session.timeout.ms": "10s"})
	if _, err := broker.Start(nil, cfg); err == nil || !strings.Contains(err.Error(), "group.consumer.min.session.timeout.ms") {
		t.Errorf("got %v", err)
	}
}

func joinRequest(group string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 3_600_000, ProtocolType: "test",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, 900<<10)}},
	}
}

// parkJoin adds a member to a group that waits an hour for more.
func (a *adminConn) parkJoin(group string, members int) *adminConn {
	a.Helper()
	member := dialAdmin(a.T, a.conn.RemoteAddr().String())
	member.send(joinRequest(group))
	eventually(a.T, "the join", func() bool {
		return len(askAdmin[*kmsg.DescribeGroupsResponse](a, 5, &kmsg.DescribeGroupsRequest{Groups: []string{group}}).Groups[0].Members) == members
	})
	return member
}

// If the joins kept their requests' memory, ten would use it all.
func TestGroupParkedJoinsHoldUpNothing(t *testing.T) {
	settings := maps.Clone(quickGroups)
	settings["group.initial.rebalance.delay.ms"] = "1h"
	addr, stop := runNode(t, newSystem(t), nodeConfig(t, settings))
	a := dialAdmin(t, addr)
	id := a.group()
	var members []*adminConn
	for i := range 14 {
		members = append(members, a.parkJoin(id, i+1))
	}
	wantSentAway := func(member *adminConn) {
		a.wantCode("join", receive[*kmsg.JoinGroupResponse](member, joinRequest(id)).ErrorCode, kerr.NotCoordinator)
		if _, err := member.conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the connection stays: %v", err)
		}
	}
	a.must(members[0].conn.(*net.TCPConn).CloseWrite())
	wantSentAway(members[0])
	stop()
	for _, member := range members[1:] {
		wantSentAway(member)
	}
}
