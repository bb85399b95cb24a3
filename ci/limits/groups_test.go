package limits

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/ci/node"
)

var groupRows = []row{
	{limit: "group.max.size", set: []string{"group.max.size=3", "group.initial.rebalance.delay.ms=1m"}, try: func(r *rig) {
		r.awaitGroups()
		for range 3 {
			node.Check(r.T, r.dial().Send(dial.Encode(joinRequest("g", 1, 0))))
		}
		node.Await(r.T, "three members", func() bool { return r.members("g") == 3 })
		r.want(kerr.GroupMaxSizeReached, r.join("g", 1, 0))
	}},
	{limit: "group.consumer.max.size", set: []string{"group.consumer.max.size=3"}, try: func(r *rig) {
		r.awaitGroups()
		r.fill(3, kerr.GroupMaxSizeReached, func(from, to int) int16 {
			return slices.Max(each(from, to, func(i int) int16 { return r.subscribe(named(i), witness) }))
		})
	}},
	{limit: "group.state.max.bytes", try: func(r *rig) {
		if held := r.fillGroups(4 * kib); held*4*kib < r.budget()/4*3/4 {
			r.Errorf("only %d offsets of 4 KiB fit", held)
		}
	}},
	{limit: "group.state.max.bytes", variant: "in bare offsets", try: func(r *rig) { r.Logf("%d offsets fit", r.fillGroups(0)) }},
	{limit: "offset.metadata.max.bytes", try: func(r *rig) {
		r.awaitGroups()
		r.edge(4*kib, kerr.OffsetMetadataTooLarge, func(n int) int16 { return r.commit("g", witness, 1, n) })
	}},
	{limit: "group records that wait for the disk", set: []string{"journal.commit.spacing.ms=100", "journal.bypass.bytes=1GiB"}, try: mostRecordsWaiting},
	{limit: "for a JoinGroup or SyncGroup", set: []string{"connections.max.idle.ms=2s", "group.initial.rebalance.delay.ms=1m"}, try: func(r *rig) {
		r.awaitGroups()
		began := time.Now()
		node.Check(r.T, r.conn.Send(dial.Encode(joinRequest("g", 1, 0))))
		r.wantClosedAfter(began, 2*time.Second, "")
		if r.reconnect(); r.members("g") != 1 {
			r.Error("the member has gone")
		}
	}},
	{limit: "10 repeated groups", try: func(r *rig) {
		r.awaitGroups()
		r.edge(10, kerr.InvalidRequest, func(n int) int16 { return r.describeGroups(slices.Repeat([]string{"g"}, 1+n)...)[n].ErrorCode })
	}},
	{limit: "in one OffsetFetch", try: func(r *rig) {
		r.awaitGroups()
		r.want(nil, r.commit("g", witness, 1, 4*kib))
		r.edge(r.budget()/4/(4*kib), kerr.InvalidRequest, func(n int) int16 {
			topics := []kmsg.OffsetFetchRequestTopic{{Topic: witness, Partitions: make([]int32, n)}}
			return ask[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{Version: 5, Group: "g", Topics: topics}).ErrorCode
		})
	}},
	{page: "groups.md", limit: "100 protocols, or 1 MiB of metadata", set: []string{"group.initial.rebalance.delay.ms=0"}, try: func(r *rig) {
		r.awaitGroups()
		r.edge(100, kerr.InvalidRequest, func(n int) int16 { return r.join("many", n, 0) })
		r.edge(mib, kerr.InvalidRequest, func(n int) int16 { return r.join("large", 1, n) })
	}},
	{page: "groups.md", limit: "10,000 ids handed out", try: func(r *rig) {
		r.awaitGroups()
		req := joinRequest("g", 1, 0)
		req.Version = 4
		for range 10_000 {
			r.want(kerr.MemberIDRequired, ask[*kmsg.JoinGroupResponse](r, req).ErrorCode)
		}
		r.want(kerr.GroupMaxSizeReached, ask[*kmsg.JoinGroupResponse](r, req).ErrorCode)
	}},
	{page: "groups.md", limit: "32,767 bytes for an id", try: func(r *rig) {
		r.awaitGroups()
		r.wantHangUp(commitRequest(text(32_768), witness, 1, 0), "bad OffsetCommit request")
		r.want(nil, r.commit(text(32_767), witness, 1, 0))
	}},
	{page: "groups.md", limit: "For a pattern: 4 KiB", try: func(r *rig) {
		r.awaitGroups()
		r.edge(4*kib, kerr.InvalidRegularExpression, func(n int) int16 { return r.subscribe("m", text(n)) })
	}},
}

// fillGroups commits offsets with so much metadata until they are refused, and returns how many fit.
func (r *rig) fillGroups(metadata int) int {
	const partitions = 100
	r.createTopic("read", partitions)
	r.awaitGroups()
	most := r.budget() / 4 / partitions / max(metadata, 16)
	groups := r.untilRefused(most, kerr.InvalidCommitOffsetSize, func(i int) int16 { return r.commit(named(i), "read", partitions, metadata) })
	r.want(nil, r.commit(named(0), "read", partitions, metadata))
	return groups * partitions
}

func mostRecordsWaiting(r *rig) {
	const partitions = 250 // Each record repeats the id, so a small request makes a little under 1 MiB.
	r.createTopic("read", partitions)
	r.awaitGroups()
	req, fit := commitRequest(text(4*kib), "read", partitions, 0), r.budget()/8/mib
	round := func(n int) int16 {
		return firstError(atOnce[*kmsg.OffsetCommitResponse](r, n, func(int) kmsg.Request { return req }), commitError)
	}
	r.want(nil, round(fit-1))
	var code int16
	node.Await(r.T, "a refusal", func() bool { code = round(3 * fit); return code != 0 })
	r.want(kerr.CoordinatorLoadInProgress, code)
	r.want(nil, round(1))
}

// awaitCoordinators waits until those of a kind, 0 for groups and 1 for transactions, all answer.
func (r *rig) awaitCoordinators(kind int8, list func() int16) {
	await := func() {
		node.Await(r.T, "the coordinators", func() bool {
			find := &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "any", CoordinatorType: kind}
			return ask[*kmsg.FindCoordinatorResponse](r, find).ErrorCode == 0 && list() == 0
		})
	}
	await()
	r.loads = append(r.loads, await)
}

func (r *rig) awaitGroups() {
	r.awaitCoordinators(0, func() int16 { return ask[*kmsg.ListGroupsResponse](r, new(kmsg.ListGroupsRequest)).ErrorCode })
}

func joinRequest(group string, protocols, metadata int) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000, ProtocolType: "test",
		Protocols: each(0, protocols, func(i int) kmsg.JoinGroupRequestProtocol {
			return kmsg.JoinGroupRequestProtocol{Name: named(i), Metadata: make([]byte, metadata)}
		}),
	}
}

func (r *rig) join(group string, protocols, metadata int) int16 {
	return ask[*kmsg.JoinGroupResponse](r, joinRequest(group, protocols, metadata)).ErrorCode
}

// subscribe joins a group on the consumer protocol.
func (r *rig) subscribe(member, pattern string) int16 {
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](r, &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: member, RebalanceTimeoutMillis: 300_000,
		SubscribedTopicRegex: &pattern, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).ErrorCode
}

func (r *rig) describeGroups(ids ...string) []kmsg.DescribeGroupsResponseGroup {
	return ask[*kmsg.DescribeGroupsResponse](r, &kmsg.DescribeGroupsRequest{Version: 4, Groups: ids}).Groups
}

func (r *rig) members(group string) int { return len(r.describeGroups(group)[0].Members) }

func commitRequest(group, topic string, partitions, metadata int) kmsg.Request {
	note := text(metadata)
	offsets := each(0, partitions, func(i int) kmsg.OffsetCommitRequestTopicPartition {
		return kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), LeaderEpoch: -1, Metadata: &note}
	})
	return &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: offsets}}}
}

func commitError(resp *kmsg.OffsetCommitResponse) int16 {
	return firstError(resp.Topics[0].Partitions, func(p kmsg.OffsetCommitResponseTopicPartition) int16 { return p.ErrorCode })
}

func (r *rig) commit(group, topic string, partitions, metadata int) int16 {
	return commitError(ask[*kmsg.OffsetCommitResponse](r, commitRequest(group, topic, partitions, metadata)))
}
