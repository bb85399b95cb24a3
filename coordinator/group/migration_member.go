package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
)

// A classic member of a consumer group believes itself a follower in a classic group.
// Its generation is its member epoch. Each join is a step of its reconciliation,
// and is answered at once. A sync fetches the result, and a heartbeat says when to
// take the next step.

func (g *consumerGroup) joinClassic(call *joinCall) {
	id := call.joiner.ID
	if id == "" {
		id = g.c.newConsumerID()
	}
	switch {
	case !g.c.migrates("upgrade") && !g.c.migrates("downgrade"):
		call.refuse(kerr.InconsistentGroupProtocol, "")
	case g.full(id, call.joiner.InstanceID):
		call.refuse(kerr.GroupMaxSizeReached, "")
	case call.protocolType != consumerProtocol || firstShared(call.protocols, g.Protocols, g.ClassicMembers) == nil:
		call.refuse(kerr.InconsistentGroupProtocol, "")
	case call.needsID():
		call.refuse(kerr.MemberIDRequired, id)
	default:
		epoch, err := g.stepClassic(call, id)
		if err != nil {
			call.refuse(err, "")
			return
		}
		call.answer(&kmsg.JoinGroupResponse{Generation: epoch, MemberID: id, ProtocolType: new(consumerProtocol), Protocol: &call.protocols[0].Name})
	}
}

// stepClassic stores what a join says, reconciles the member, and returns its epoch.
func (g *consumerGroup) stepClassic(call *joinCall, id string) (int32, *kerr.Error) {
	old, err := g.placeForClassic(call, id)
	if err != nil {
		return 0, err
	}
	payload, ok := readSubscription(call.protocols[0].Metadata)
	if !ok {
		return 0, kerr.InconsistentGroupProtocol
	}
	was, s := old.Subscription, classicSubscription(call.joiner, call.protocols, payload)
	if s.Assignor = was.Assignor; s.InstanceID == nil {
		s.InstanceID = was.InstanceID
	}
	// It may be taking over from the last member of the consumer protocol.
	last := g.Members[old.ID] != nil && !was.Classic() && g.ClassicMembers == len(g.Members)-1
	if err := g.grow(g.subscribeClassic(old, id, s)...); err != nil {
		return 0, err
	}
	m := g.Members[id]
	g.keepAlive(m)
	g.updateTargets()
	if err := g.reconcile(m, ownedIn(payload, g.c.host.Image()), resubscribed(was, s) || g.holdsHidden(m)); err != nil {
		return 0, err
	}
	g.c.loop.After(&g.sessions[id].step, millis(s.RebalanceTimeoutMillis))
	epoch := m.Current.Epoch
	if last {
		g.downgrade(nil)
	}
	return epoch, nil
}

func (g *consumerGroup) subscribeClassic(old *state.Member, id string, s *state.Subscription) []state.Record {
	if old.ID != id {
		return g.inherit(old, id, s)
	}
	return g.subscribe(old, id, s)
}

// placeForClassic returns the member that a classic joiner carries on from.
func (g *consumerGroup) placeForClassic(call *joinCall, id string) (*state.Member, *kerr.Error) {
	switch instanceID := call.joiner.InstanceID; {
	case instanceID != nil && call.joiner.ID != "":
		m, err := g.member(id, instanceID)
		if err != nil {
			return nil, err.Kind
		}
		return m, nil
	case g.holder(instanceID) != nil:
		return g.holder(instanceID), nil
	case g.Members[id] != nil:
		return g.Members[id], nil
	}
	return state.NewMember(id), nil
}

// classicMember finds the sender of a classic request.
func (g *consumerGroup) classicMember(id string, instanceID *string, generation int32) (*state.Member, *kerr.Error) {
	switch m, err := g.member(id, instanceID); {
	case err != nil:
		return nil, err.Kind
	case !m.Subscription.Classic():
		return nil, kerr.UnknownMemberID
	case generation != m.Current.Epoch:
		return nil, kerr.IllegalGeneration
	default:
		return m, nil
	}
}

func (g *consumerGroup) syncClassic(call *syncCall, req *kmsg.SyncGroupRequest) {
	switch m, err := g.classicMember(req.MemberID, req.InstanceID, req.Generation); {
	case err != nil:
		call.refuse(err)
	case contradicts(req.ProtocolType, new(consumerProtocol)) || contradicts(req.Protocol, &m.Subscription.Protocols[0].Name):
		call.refuse(kerr.InconsistentGroupProtocol)
	case m.Current.Epoch < g.TargetEpoch.Epoch && m.Current.Progress != state.Revoking:
		call.refuse(g.askToJoin(m))
	default:
		g.c.loop.StopTimer(&g.sessions[m.ID].step)
		g.keepAlive(m)
		call.answer(req.ProtocolType, req.Protocol, writeAssignment(m.Current.Assigned, m.Subscription, g.c.host.Image()))
	}
}

func (g *consumerGroup) heartbeatClassic(req *kmsg.HeartbeatRequest) *kerr.Error {
	m, err := g.classicMember(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	g.keepAlive(m)
	if g.ClassicMembers == len(g.Members) { // Nobody else's heartbeat will.
		g.updateTargets()
	}
	if now := m.Current; now.Epoch < g.TargetEpoch.Epoch || now.Progress == state.Revoking || now.Progress == state.Waiting && !g.blocked(m) {
		return g.askToJoin(m)
	}
	return nil
}

// blocked reports whether another member still holds part of m's target.
func (g *consumerGroup) blocked(m *state.Member) bool {
	return slices.ContainsFunc(m.Target.Partitions, func(p state.Grant) bool {
		return !m.Current.Assigned.Has(p) && g.heldByAnother(m, p)
	})
}

func (g *consumerGroup) askToJoin(m *state.Member) *kerr.Error {
	if step := &g.sessions[m.ID].step; !step.Pending() {
		g.c.loop.After(step, millis(m.Subscription.RebalanceTimeoutMillis))
	}
	return kerr.RebalanceInProgress
}
