package group

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A part is a partition, by its topic's name.
type part struct {
	topic string
	index int32
}

func (p part) String() string { return fmt.Sprint(p.topic, p.index) }

func parts(topic string, indexes ...int32) (ps []part) {
	for _, i := range indexes {
		ps = append(ps, part{topic, i})
	}
	return ps
}

// sorted joins lists of one topic's partitions.
func sorted(lists ...[]part) []part {
	return slices.SortedFunc(slices.Values(slices.Concat(lists...)), func(a, b part) int { return int(a.index - b.index) })
}

func subscriptionPayload(topics []string, owned []part) []byte {
	s := kmsg.ConsumerMemberMetadata{Version: 1, Topics: topics}
	for _, p := range owned {
		s.OwnedPartitions = append(s.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: p.topic, Partitions: []int32{p.index}})
	}
	return s.AppendTo(nil)
}

func assignmentPayload(assigned []part) []byte {
	var a kmsg.ConsumerMemberAssignment
	for _, p := range assigned {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: p.topic, Partitions: []int32{p.index}})
	}
	return a.AppendTo(nil)
}

func (r *rig) assignedIn(payload []byte) (assigned []part) {
	r.Helper()
	var a kmsg.ConsumerMemberAssignment
	if err := a.ReadFrom(payload); err != nil {
		r.Fatal(err)
	}
	for _, t := range a.Topics {
		assigned = append(assigned, parts(t.Topic, t.Partitions...)...)
	}
	return assigned
}

type joinOption = func(*kmsg.JoinGroupRequest)

func static(instanceID string) joinOption {
	return func(req *kmsg.JoinGroupRequest) { req.InstanceID = &instanceID }
}

func joinVersion(version int16) joinOption {
	return func(req *kmsg.JoinGroupRequest) { req.Version = version }
}

func offering(names ...string) joinOption {
	return func(req *kmsg.JoinGroupRequest) {
		payload := req.Protocols[0].Metadata
		req.Protocols = nil
		for _, name := range names {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: payload})
		}
	}
}

func carrying(payload []byte) joinOption {
	return func(req *kmsg.JoinGroupRequest) { req.Protocols[0].Metadata = payload }
}

// join sends a consumer's JoinGroup for topic a. Like the broker, it reuses the request's bytes afterwards.
func (r *rig) join(id string, options ...joinOption) *future[*kmsg.JoinGroupResponse] {
	req := &kmsg.JoinGroupRequest{
		Version: 9, Group: groupID, MemberID: id, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscriptionPayload([]string{"a"}, nil)}},
	}
	for _, option := range options {
		option(req)
	}
	f := ask(r, func(done func(*kmsg.JoinGroupResponse)) { r.c.Join(r.client, req, done) })
	for _, p := range req.Protocols {
		clear(p.Metadata)
	}
	return f
}

func (r *rig) takeID() string {
	r.Helper()
	resp := r.join("").get()
	r.want("a join with no id", resp.ErrorCode, kerr.MemberIDRequired)
	return resp.MemberID
}

func (r *rig) sync(id string, generation int32, assignments map[string][]byte) *future[*kmsg.SyncGroupResponse] {
	req := &kmsg.SyncGroupRequest{Version: 4, Group: groupID, MemberID: id, Generation: generation}
	for _, member := range sortedKeys(assignments) {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member, MemberAssignment: slices.Clone(assignments[member])})
	}
	f := ask(r, func(done func(*kmsg.SyncGroupResponse)) { r.c.Sync(req, done) })
	for _, a := range req.GroupAssignment {
		clear(a.MemberAssignment)
	}
	return f
}

func (r *rig) heartbeat(id string, generation int32) int16 {
	return r.heartbeatAs(id, nil, generation)
}

func (r *rig) heartbeatAs(id string, instanceID *string, generation int32) int16 {
	req := &kmsg.HeartbeatRequest{Version: 4, Group: groupID, MemberID: id, InstanceID: instanceID, Generation: generation}
	return ask(r, func(done func(*kmsg.HeartbeatResponse)) { r.c.Heartbeat(req, done) }).get().ErrorCode
}

func (r *rig) leave(id string) int16 {
	req := &kmsg.LeaveGroupRequest{Group: groupID, MemberID: id}
	return ask(r, func(done func(*kmsg.LeaveGroupResponse)) { r.c.Leave(req, done) }).get().ErrorCode
}

// form makes a stable classic group of generation 1 that shares out topic a. The first member leads.
func (r *rig) form(members ...[]joinOption) (ids []string) {
	r.Helper()
	var joins []*future[*kmsg.JoinGroupResponse]
	for _, options := range members {
		joins = append(joins, r.join("", append([]joinOption{joinVersion(3)}, options...)...))
	}
	r.pass(2 * initialWait)
	assignments := map[string][]byte{}
	for i, join := range joins {
		r.want("join", join.get().ErrorCode, nil)
		ids = append(ids, join.get().MemberID)
		assignments[ids[i]] = assignmentPayload(parts("a", 0, 1, 2, 3)[i*4/len(joins) : (i+1)*4/len(joins)])
	}
	for _, id := range ids {
		r.want("sync", r.sync(id, 1, assignments).get().ErrorCode, nil)
	}
	return ids
}

type beatRequest = kmsg.ConsumerGroupHeartbeatRequest

type beatOption = func(*beatRequest)

func subscribing(topics ...string) beatOption {
	return func(req *beatRequest) { req.SubscribedTopicNames = append([]string{}, topics...) }
}

func matching(pattern string) beatOption {
	return func(req *beatRequest) { req.SubscribedTopicNames, req.SubscribedTopicRegex = []string{}, &pattern }
}

func instance(id string) beatOption { return func(req *beatRequest) { req.InstanceID = &id } }

func (r *rig) owning(owned ...part) beatOption {
	return func(req *beatRequest) {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, p := range owned {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: r.image.Topic(p.topic).ID, Partitions: []int32{p.index}})
		}
	}
}

// beat sends a ConsumerGroupHeartbeat. With epoch 0 it joins for topic a.
func (r *rig) beat(id string, epoch int32, options ...beatOption) *beatResponse {
	req := &beatRequest{Version: 1, Group: groupID, MemberID: id, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
	if epoch == 0 {
		req.RebalanceTimeoutMillis = int32(rebalanceTimeout.Milliseconds())
		options = append([]beatOption{subscribing("a"), r.owning()}, options...)
	}
	for _, option := range options {
		option(req)
	}
	return ask(r, func(done func(*beatResponse)) { r.c.ConsumerHeartbeat(r.client, req, done) }).get()
}

// granted checks an answer's epoch and how many partitions it assigns, and returns them.
func (r *rig) granted(resp *beatResponse, epoch int32, count int) (assigned []part) {
	r.Helper()
	r.want("heartbeat", resp.ErrorCode, nil)
	r.equal("member epoch", resp.MemberEpoch, epoch)
	if resp.Assignment != nil {
		for _, t := range resp.Assignment.Topics {
			assigned = append(assigned, parts(r.image.TopicByID(t.TopicID).Name, t.Partitions...)...)
		}
	}
	r.equal("partitions in the answer", len(assigned), count)
	return assigned
}

type commitOption = func(*kmsg.OffsetCommitRequest)

func by(id string, generation int32) commitOption {
	return func(req *kmsg.OffsetCommitRequest) { req.MemberID, req.Generation = id, generation }
}

func commitVersion(version int16) commitOption {
	return func(req *kmsg.OffsetCommitRequest) { req.Version = version }
}

func (r *rig) sendCommit(ps []part, offset int64, options ...commitOption) *future[*kmsg.OffsetCommitResponse] {
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: groupID, Generation: -1, RetentionTimeMillis: -1}
	for _, p := range ps {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{
			Topic: p.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.index, Offset: offset, LeaderEpoch: 7}},
		})
	}
	for _, option := range options {
		option(req)
	}
	return ask(r, func(done func(*kmsg.OffsetCommitResponse)) { r.c.CommitOffsets(req, done) })
}

// commit commits one offset, as a tool does unless told otherwise.
func (r *rig) commit(p part, offset int64, options ...commitOption) int16 {
	return r.sendCommit([]part{p}, offset, options...).get().Topics[0].Partitions[0].ErrorCode
}

func (r *rig) fetch(version int16, req kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	return ask(r, func(done func(kmsg.OffsetFetchResponseGroup)) { r.c.FetchOffsets(version, true, req, done) }).get()
}

func (r *rig) wantOffsets(want map[part]int64) {
	r.Helper()
	got := map[part]int64{}
	for _, t := range r.fetch(8, kmsg.OffsetFetchRequestGroup{Group: groupID}).Topics {
		for _, p := range t.Partitions {
			got[part{t.Topic, p.Partition}] = p.Offset
		}
	}
	r.equal("offsets", fmt.Sprint(got), fmt.Sprint(want))
}

func (r *rig) deleteGroup() *future[*kerr.Error] {
	return ask(r, func(done func(*kerr.Error)) { r.c.Delete(groupID, done) })
}

func (r *rig) describe(version int16) kmsg.DescribeGroupsResponseGroup {
	return ask(r, func(done func(kmsg.DescribeGroupsResponseGroup)) { r.c.Describe(version, groupID, done) }).get()
}

func (r *rig) describeConsumer() kmsg.ConsumerGroupDescribeResponseGroup {
	return ask(r, func(done func(kmsg.ConsumerGroupDescribeResponseGroup)) { r.c.DescribeConsumer(groupID, done) }).get()
}

// list returns "type state" for each group that passes the filters.
func (r *rig) list(states, types []string) (listed []string) {
	r.c.List(states, types, func(groups []kmsg.ListGroupsResponseGroup, _ *kerr.Error) {
		for _, g := range groups {
			listed = append(listed, g.GroupType+" "+g.GroupState)
		}
	})
	return listed
}

func (r *rig) wantGroups(want ...string) {
	r.Helper()
	r.equal("groups", r.list(nil, nil), want)
}
