package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	protocolType = "consumer"
	assignorName = "roundrobin"
)

// classic is the protocol of JoinGroup, SyncGroup and Heartbeat.
type classic struct {
	*Member
	cooperative bool
	joined      bool
	claimed     []int32       // What it said that it held, in its last join.
	sent        time.Duration // Its last sync or heartbeat.
}

func newClassic(m *Member, cooperative bool) *classic {
	m.epoch, m.version = -1, 9
	return &classic{Member: m, cooperative: cooperative}
}

func (m *classic) steady() bool { return m.joined }

func (m *classic) farewell() kmsg.Request {
	return &kmsg.LeaveGroupRequest{Version: 5, Group: m.group.ID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.memberID, InstanceID: m.instance}}}
}

func (m *classic) talk() {
	switch {
	case !m.joined:
		m.join()
	case !m.leased():
		m.do(m.group.fetchOffsets(m.credentials), m.confirm)
	default:
		m.sent = m.now()
		m.do(plain(&kmsg.HeartbeatRequest{Version: 4, Group: m.group.ID, Generation: m.epoch, MemberID: m.memberID, InstanceID: m.instance}), m.beat)
	}
}

// confirm asks whether a member whose lease has lapsed is still in. As in Kafka, a
// coordinator that is loading accepts anybody's heartbeat, and answers a sync with a
// rebalance. So this is a sync, once a fetch has shown that the loading is over.
func (m *classic) confirm(_ kmsg.Response, err error) {
	if Unsure(err) {
		m.rest()
		return
	}
	m.sync(nil)
}

func (m *classic) beat(_ kmsg.Response, err error) {
	if err != nil {
		m.failed(err)
		return
	}
	m.renew(m.sent)
	m.work()
}

func (m *classic) failed(err error) {
	if putOut(err) {
		m.lose()
		if !errors.Is(err, kerr.IllegalGeneration) {
			m.memberID = ""
		}
	}
	m.joined = m.joined && Unsure(err)
	if !m.joined && !m.cooperative {
		m.assigned = nil
	}
	m.rest()
}

// JoinRequest asks to join the group with the classic protocol, as the owner of some partitions.
func (g *Group) JoinRequest(memberID string, owned ...int32) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{g.topic.Name}}
	if len(owned) > 0 {
		subscription.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: g.topic.Name, Partitions: owned}}
	}
	return &kmsg.JoinGroupRequest{
		Version: 9, Group: g.ID, MemberID: memberID, ProtocolType: protocolType,
		SessionTimeoutMillis: int32(SessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(RebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignorName, Metadata: subscription.AppendTo(nil)}},
	}
}

func (m *classic) join() {
	m.claimed = m.Partitions()
	req := m.group.JoinRequest(m.memberID, m.claimed...)
	req.InstanceID = m.instance
	m.do(plain(req), m.admitted)
}

func (m *classic) admitted(answer kmsg.Response, err error) {
	joined, _ := answer.(*kmsg.JoinGroupResponse)
	switch {
	case errors.Is(err, kerr.MemberIDRequired):
		m.memberID = joined.MemberID
		m.join()
	case err != nil:
		m.failed(err)
	default:
		m.memberID = joined.MemberID
		m.enter(joined.Generation)
		if joined.SkipAssignment {
			joined.Members = nil
		}
		m.sync(m.group.assign(joined.Members)) // Only the leader is told of any.
	}
}

func (m *classic) sync(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	m.sent = m.now()
	m.do(plain(&kmsg.SyncGroupRequest{
		Version: 5, Group: m.group.ID, Generation: m.epoch, MemberID: m.memberID, InstanceID: m.instance,
		ProtocolType: new(protocolType), Protocol: new(assignorName), GroupAssignment: assignments,
	}), m.synced)
}

func (m *classic) synced(answer kmsg.Response, err error) {
	if err != nil {
		m.failed(err)
		return
	}
	var assignment kmsg.ConsumerMemberAssignment
	if raw := answer.(*kmsg.SyncGroupResponse).MemberAssignment; len(raw) > 0 {
		m.group.cluster.check(assignment.ReadFrom(raw))
	}
	m.assigned = nil
	for _, topic := range assignment.Topics {
		m.assigned = append(m.assigned, topic.Partitions...)
	}
	// What it gives up is handed on by a second rebalance.
	m.joined = !slices.ContainsFunc(m.claimed, func(index int32) bool { return !slices.Contains(m.assigned, index) })
	m.renew(m.sent)
	m.work()
}

// assign deals the partitions out in turn, but for those that another member still claims.
func (g *Group) assign(members []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return cmp.Compare(a.MemberID, b.MemberID) })
	claimant := map[int32]int{}
	for i, member := range members {
		var subscription kmsg.ConsumerMemberMetadata
		g.cluster.check(subscription.ReadFrom(member.ProtocolMetadata))
		for _, owned := range subscription.OwnedPartitions {
			for _, index := range owned.Partitions {
				claimant[index] = i
			}
		}
	}
	for i, member := range members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: g.topic.Name}
		for index := int32(i); int(index) < len(g.topic.Partitions); index += int32(len(members)) {
			if owner, claimed := claimant[index]; !claimed || owner == i {
				share.Partitions = append(share.Partitions, index)
			}
		}
		assignment := kmsg.ConsumerMemberAssignment{Version: 1, Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return assignments
}
