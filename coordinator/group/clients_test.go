package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
)

// A client follows its protocol faithfully, a request at a time.
type client interface {
	step()
	quit()
	subscribe(topics []string)
	reads() []string
	owns() state.Partitions
}

type consumerClient struct {
	r        *rig
	id       string
	instance *string
	topics   []string
	pattern  bool // It subscribes by one.
	epoch    int32
	owned    state.Partitions
}

func (c *consumerClient) reads() []string           { return c.topics }
func (c *consumerClient) owns() state.Partitions    { return c.owned }
func (c *consumerClient) subscribe(topics []string) { c.topics = topics }

func (c *consumerClient) step() {
	resp := c.r.beat(c.id, c.epoch, subscribing(c.topics...), c.r.owning(), c.fill)
	switch {
	case c.r.busy != nil && c.r.busy(): // The answer is lost.
	case resp.ErrorCode == 0:
		var grants []state.Grant
		for _, t := range resp.Assignment.Topics {
			grants = state.AppendGrants(grants, t.TopicID, t.Partitions)
		}
		c.epoch, c.owned = resp.MemberEpoch, state.SetOf(grants)
	case resp.ErrorCode != kerr.CoordinatorNotAvailable.Code:
		c.epoch, c.owned = 0, nil
	}
}

func (c *consumerClient) fill(req *beatRequest) {
	req.InstanceID, req.RebalanceTimeoutMillis = c.instance, int32(rebalanceTimeout.Milliseconds())
	for id, grants := range c.owned.ByTopic() {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: grants.Indexes()})
	}
	if c.pattern {
		pattern := "none"
		for _, topic := range c.topics {
			pattern += "|" + topic
		}
		matching(pattern)(req)
	}
}

func (c *consumerClient) quit() {
	if c.instance != nil {
		c.r.beat(c.id, epochAway, instance(*c.instance))
	} else {
		c.r.beat(c.id, epochLeave)
	}
}

type classicClient struct {
	r           *rig
	instance    *string
	topics      []string
	cooperative bool

	id         string
	generation int32
	owned      state.Partitions
	mustJoin   bool
	join       *future[*kmsg.JoinGroupResponse]
	sync       *future[*kmsg.SyncGroupResponse]
	// assignedFrom is what there was to assign when it last did so as the leader.
	assignedFrom *int64
}

func (c *classicClient) reads() []string           { return c.topics }
func (c *classicClient) owns() state.Partitions    { return c.owned }
func (c *classicClient) subscribe(topics []string) { c.topics, c.mustJoin = topics, true }

func (c *classicClient) quit() {
	if c.instance == nil {
		c.r.leave(c.id)
	}
}

func (c *classicClient) step() {
	switch {
	case c.join != nil:
		if join := c.join; join.arrived {
			c.join = nil
			c.joined(join.resp)
		}
	case c.sync != nil:
		if sync := c.sync; sync.arrived {
			c.sync = nil
			c.synced(sync.resp)
		}
	case c.mustJoin || c.assignedFrom != nil && *c.assignedFrom != c.r.hashOfTopics():
		c.sendJoin()
	default:
		c.failed(c.r.heartbeatAs(c.id, c.instance, c.generation))
	}
}

func (r *rig) hashOfTopics() int64 { return hashTopics(slices.Collect(r.image.Topics())) }

func (c *classicClient) failed(code int16) bool {
	switch code {
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		c.id, c.owned = "", nil
	case kerr.IllegalGeneration.Code:
		c.owned = nil
	}
	c.mustJoin = c.mustJoin || code != 0
	return code != 0
}

func (c *classicClient) sendJoin() {
	if !c.cooperative {
		c.owned = nil
	}
	var owned []part
	for _, p := range c.owned {
		if t := c.r.image.TopicByID(p.Topic); t != nil {
			owned = append(owned, part{t.Name, p.Index})
		}
	}
	c.mustJoin = false
	c.join = c.r.join(c.id, carrying(subscriptionPayload(c.topics, owned)), func(req *kmsg.JoinGroupRequest) { req.InstanceID = c.instance })
}

func (c *classicClient) joined(resp *kmsg.JoinGroupResponse) {
	if resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
		c.id = resp.MemberID
	}
	if c.failed(resp.ErrorCode) {
		return
	}
	c.generation, c.assignedFrom = resp.Generation, nil
	if resp.LeaderID == c.id {
		c.assignedFrom = new(c.r.hashOfTopics())
	}
	c.sync = c.r.sync(c.id, c.generation, c.assign(resp.Members))
}

// assign deals partitions out in turn, but withholds those that another member still claims.
func (c *classicClient) assign(members []kmsg.JoinGroupResponseMember) map[string][]byte {
	readers, claims := map[string][]string{}, map[part]string{}
	for _, m := range members {
		s, _ := readSubscription(m.ProtocolMetadata)
		for _, topic := range s.Topics {
			readers[topic] = append(readers[topic], m.MemberID)
		}
		for _, t := range s.OwnedPartitions {
			claims[part{t.Topic, t.Partitions[0]}] = m.MemberID
		}
	}
	assigned := map[string][]part{}
	for t := range c.r.image.Topics() {
		for i := 0; i < len(t.Partitions) && len(readers[t.Name]) > 0; i++ {
			p, reader := part{t.Name, int32(i)}, readers[t.Name][i%len(readers[t.Name])]
			if claims[p] == "" || claims[p] == reader {
				assigned[reader] = append(assigned[reader], p)
			}
		}
	}
	payloads := map[string][]byte{}
	for _, m := range members {
		payloads[m.MemberID] = assignmentPayload(assigned[m.MemberID])
	}
	return payloads
}

func (c *classicClient) synced(resp *kmsg.SyncGroupResponse) {
	if c.failed(resp.ErrorCode) {
		return
	}
	assigned, _ := readAssignment(resp.MemberAssignment, c.r.image)
	_, revoked := c.owned.Split(assigned.Has)
	c.owned, c.mustJoin = assigned, c.mustJoin || len(revoked) > 0
}
