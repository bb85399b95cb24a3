package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The member epochs that ask for something.
const (
	joinEpoch  = 0
	leaveEpoch = -1
)

// incremental is the protocol of ConsumerGroupHeartbeat. Like the stock clients,
// it sends only what has changed, and everything after a failure.
type incremental struct {
	*Member
	inStep   bool    // Its last heartbeat was accepted.
	reported []int32 // What that said it held.
	sent     time.Duration
}

func newIncremental(m *Member) *incremental {
	m.memberID, m.epoch, m.version = m.name, joinEpoch, 10
	return &incremental{Member: m}
}

func (m *incremental) steady() bool {
	return m.inStep && len(m.held) == len(m.assigned) && slices.Equal(m.reported, m.Partitions())
}

func (m *incremental) heartbeat(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.group.ID, MemberID: m.memberID, MemberEpoch: epoch, InstanceID: m.instance, RebalanceTimeoutMillis: -1,
	}
}

func (m *incremental) farewell() kmsg.Request { return m.heartbeat(leaveEpoch) }

func (m *incremental) talk() {
	req, topic, held := m.heartbeat(m.epoch), m.group.topic, m.Partitions()
	if !m.inStep {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames = int32(RebalanceTimeout.Milliseconds()), []string{topic.Name}
	}
	if !m.inStep || !slices.Equal(held, m.reported) {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		if len(held) > 0 {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.ID, Partitions: held})
		}
	}
	m.reported, m.sent = held, m.now()
	m.do(plain(req), m.beat)
}

func (m *incremental) beat(answer kmsg.Response, err error) {
	if m.inStep = err == nil; err != nil {
		if putOut(err) {
			m.lose()
			m.epoch = joinEpoch
		}
		m.rest()
		return
	}
	beat := answer.(*kmsg.ConsumerGroupHeartbeatResponse)
	m.enter(beat.MemberEpoch)
	if beat.Assignment != nil {
		m.assigned = nil
		for _, topic := range beat.Assignment.Topics {
			m.assigned = append(m.assigned, topic.Partitions...)
		}
	}
	m.renew(m.sent)
	m.work()
}
