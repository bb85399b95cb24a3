package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/coordinator/pattern"
)

type beatResponse = kmsg.ConsumerGroupHeartbeatResponse

// ConsumerHeartbeat serves ConsumerGroupHeartbeat, by which a member joins, leaves and learns its partitions.
func (c *Coordinator) ConsumerHeartbeat(client Client, req *kmsg.ConsumerGroupHeartbeatRequest, done func(*kmsg.ConsumerGroupHeartbeatResponse)) {
	resp, err := c.beat(beat{req, client})
	if err != nil {
		resp = new(beatResponse)
		resp.ErrorCode, resp.ErrorMessage = err.Wire()
	}
	resp.Version = req.Version
	refusal := func(err *kerr.Error) *beatResponse { return &beatResponse{Version: resp.Version, ErrorCode: err.Code} }
	answer(c, resp, refusal, done)
}

func (c *Coordinator) beat(b beat) (*beatResponse, *metadata.Error) {
	if err := b.check(c.limits.Assignors); err != nil {
		return nil, err
	}
	switch g := c.groups[b.Group]; {
	case b.MemberEpoch == epochJoin:
		return c.groupOrNew(b.Group).joinConsumer(b)
	case g == nil || g.consumer == nil:
		return nil, unknownGroup(g, b.Group, "consumer")
	case b.MemberEpoch < 0:
		return g.consumer.leave(b)
	default:
		return g.consumer.heartbeat(b)
	}
}

// joinConsumer admits a member. A group that is new or classic becomes a consumer
// group in the same write, so that a refusal leaves it as it was.
func (g *group) joinConsumer(b beat) (*beatResponse, *metadata.Error) {
	if g.deleting {
		return nil, explain(errDeleting)
	}
	id := b.MemberID
	if id == "" {
		id = g.c.newConsumerID()
	}
	draft, records, err := g.asConsumer()
	if err != nil {
		return nil, err
	}
	old, err := draft.placeFor(id, b.InstanceID)
	if err != nil {
		return nil, err
	}
	was, base := *old, *old.Subscription
	if old.ID != id { // A new process reads only what it names.
		base.Topics, base.Pattern = nil, ""
	}
	s := b.update(base)
	if err := draft.checkSubscription(was.Subscription, s); err != nil {
		return nil, err
	}
	if old.ID != id || old.Current.Epoch == epochAway || b.InstanceID != nil && old.Subscription.Classic() {
		records = append(records, draft.inherit(old, id, s)...)
	} else {
		records = append(records, draft.subscribe(old, id, s)...)
	}
	if err := g.grow(records...); err != nil {
		return nil, explain(err)
	}
	g.c.loop.StopTimer(&g.consumer.sessions[id].step) // In case it was a classic member.
	return g.consumer.advance(b, g.consumer.Members[id], was)
}

// placeFor returns the member that a joiner carries on from: itself, the last holder of its instance id, or a new one.
func (g *consumerGroup) placeFor(id string, instanceID *string) (*state.Member, *metadata.Error) {
	self, holder := g.Members[id], g.holder(instanceID)
	switch {
	case g.full(id, instanceID):
		return nil, g.errFull()
	case holder == nil && self == nil:
		return state.NewMember(id), nil
	case holder == nil:
		return self, nil
	case holder == self: // It missed the answer to its join, or was fenced.
		return self, nil
	case holder.Current.Epoch != epochAway && !holder.Subscription.Classic():
		return nil, metadata.Errorf(kerr.UnreleasedInstanceID, "member %.80q still holds instance %.80q", holder.ID, *instanceID)
	case self != nil && self != holder:
		return nil, metadata.Errorf(kerr.FencedInstanceID, "member %.80q cannot take over from member %.80q", id, holder.ID)
	}
	return holder, nil
}

func (g *consumerGroup) errFull() *metadata.Error {
	return metadata.Errorf(kerr.GroupMaxSizeReached, "group.consumer.max.size allows a group %d members", g.c.limits.ConsumerMaxSize)
}

func (g *consumerGroup) checkSubscription(was, s *state.Subscription) *metadata.Error {
	if s.Pattern != was.Pattern && g.Patterns[s.Pattern] == 0 {
		if _, err := pattern.Check(s.Pattern); err != nil {
			return metadata.Errorf(kerr.InvalidRegularExpression, "%.80q: %.200v", s.Pattern, err)
		}
	}
	if slices.ContainsFunc(s.Topics, func(name string) bool { return !storable(&name) }) {
		return metadata.Errorf(kerr.InvalidRequest, "a topic's name takes more than %d bytes", state.MaxText)
	}
	if !s.SameTopics(was) && s.Size() > maxMemberBytes {
		return metadata.Errorf(kerr.InvalidRequest, "the subscription takes more than %d bytes", maxMemberBytes)
	}
	return nil
}

func (g *consumerGroup) heartbeat(b beat) (*beatResponse, *metadata.Error) {
	if g.full(b.MemberID, b.InstanceID) {
		return nil, g.errFull()
	}
	m, err := g.member(b.MemberID, b.InstanceID)
	if err != nil {
		return nil, err
	}
	// The answer that raised its epoch may have been lost.
	missed := b.MemberEpoch < m.Current.Epoch && b.MemberEpoch == m.Current.PreviousEpoch
	if b.MemberEpoch != m.Current.Epoch && (!missed || !b.claim().within(m.Current.Assigned)) {
		return nil, metadata.Errorf(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d; it must give up its partitions and join again",
			m.Current.Epoch, b.MemberEpoch)
	}
	was, s := *m, b.update(*m.Subscription)
	if err := g.checkSubscription(was.Subscription, s); err != nil {
		return nil, err
	}
	if err := g.grow(g.subscribe(m, m.ID, s)...); err != nil {
		return nil, explain(err)
	}
	return g.advance(b, m, was)
}

// advance moves the group, and then a member, as far as each can go. was is the member before its request.
func (g *consumerGroup) advance(b beat, m *state.Member, was state.Member) (*beatResponse, *metadata.Error) {
	g.keepAlive(m)
	g.resolveAgainIfDue()
	g.updateTargets()
	if narrowed := resubscribed(was.Subscription, m.Subscription) || g.holdsHidden(m); narrowed || !g.settled(m) {
		if err := g.reconcile(m, b.claim(), narrowed); err != nil {
			return nil, explain(err)
		}
	}
	resp := &beatResponse{MemberID: new(m.ID), MemberEpoch: m.Current.Epoch, HeartbeatIntervalMillis: int32(g.interval(m).Milliseconds())}
	if b.MemberEpoch == epochJoin || b.complete() || !m.Current.Assigned.Same(was.Current.Assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for id, grants := range m.Current.Assigned.ByTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: id, Partitions: grants.Indexes()})
		}
	}
	return resp, nil
}

func resubscribed(was, s *state.Subscription) bool {
	return !s.SameTopics(was) || s.Pattern != was.Pattern
}

// interval is the time to a member's next heartbeat. One that is waiting for the
// group is asked back early, so that partitions do not lie idle for a whole interval.
func (g *consumerGroup) interval(m *state.Member) time.Duration {
	const hurry, shortest = 10, 100 * time.Millisecond
	usual, regex := g.c.host.Settings(g.id).HeartbeatInterval, m.Subscription.Pattern
	if g.assignmentDue() || m.Current.Progress == state.Waiting || regex != "" && g.Matches[regex] == nil {
		return min(usual, max(usual/hurry, shortest))
	}
	return usual
}

func (g *consumerGroup) leave(b beat) (*beatResponse, *metadata.Error) {
	m, unknown := g.member(b.MemberID, b.InstanceID)
	if unknown != nil {
		return nil, unknown
	}
	var err *kerr.Error
	if b.MemberEpoch == epochAway {
		away := &state.Current{
			Epoch: epochAway, PreviousEpoch: m.Current.PreviousEpoch, Progress: m.Current.Progress,
			Assigned: m.Current.Assigned.Since(0), // Whoever comes back may commit them in any epoch.
		}
		err = g.write(away.Of(m.ID))
	} else {
		err = g.remove(m)
	}
	return &beatResponse{MemberID: new(b.MemberID), MemberEpoch: b.MemberEpoch}, explain(err)
}

// explain gives a reason for the refusal of a write. err may be nil.
func explain(err *kerr.Error) *metadata.Error {
	switch err {
	case nil:
		return nil
	case errNoRoom:
		return metadata.Errorf(err, "the broker's groups have used up group.state.max.bytes")
	case errTooLarge:
		return metadata.Errorf(err, "the change to the group is too large to store")
	}
	return metadata.Errorf(err, "the group cannot be changed now")
}
