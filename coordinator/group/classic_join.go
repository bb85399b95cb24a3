package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (g *classicGroup) join(call *joinCall) {
	switch id := call.joiner.ID; {
	case g.full(g.byID[id]):
		call.refuse(kerr.GroupMaxSizeReached, "")
		g.turnAway(id)
	case !g.supports(call.protocolType, call.protocols):
		call.refuse(kerr.InconsistentGroupProtocol, id)
	case id == "":
		g.joinUnnamed(call)
	case g.pending[id] == nil:
		g.rejoin(call)
	case call.joiner.InstanceID != nil: // A static member is never pending.
		call.refuse(kerr.UnknownServerError, "")
	default:
		g.admit(call, id)
	}
}

// full reports whether there is no place for m, which is nil for a stranger. A
// rebalance counts only those who have joined it, so that a group over its limit shrinks.
func (g *classicGroup) full(m *classicMember) bool {
	if g.phase == joining {
		return (m == nil || m.join == nil) && g.joined >= g.c.limits.MaxSize
	}
	return m == nil && len(g.members) >= g.c.limits.MaxSize
}

// turnAway stops waiting for someone who has been told that there is no place.
func (g *classicGroup) turnAway(id string) {
	if m := g.byID[id]; m != nil {
		g.removeOne(m)
	}
	if g.dropPending(id); !g.delay.running {
		g.endJoiningIfAllIn()
	}
}

func (g *classicGroup) joinUnnamed(call *joinCall) {
	instanceID := call.joiner.InstanceID
	id := g.c.newClassicID(call.joiner.ClientID, instanceID)
	switch {
	case instanceID != nil && g.instances[*instanceID] != nil:
		g.replaceStatic(call, g.instances[*instanceID], id)
	case !call.needsID():
		g.admit(call, id)
	case len(g.pending) >= maxPending || !g.hasRoom(int64(pendingSize+len(id))):
		call.refuse(errNoRoom, "")
	default:
		g.addPending(id, millis(call.joiner.SessionTimeoutMillis))
		call.refuse(kerr.MemberIDRequired, id)
	}
}

func (call *joinCall) member(id string) *classicMember {
	m := &classicMember{ClassicMember: call.joiner, protocols: call.protocols}
	m.ID = id
	return m
}

func (g *classicGroup) admit(call *joinCall, id string) {
	m := call.member(id)
	if !g.hasRoom(m.size()) {
		call.refuse(errNoRoom, "")
		g.turnAway(id)
		return
	}
	g.dropPending(id)
	g.protocolType, g.delay.arrivals = call.protocolType, true
	m.newcomer = true
	g.add(m)
	g.c.loop.After(&m.session, newcomerTimeout)
	g.park(call, m)
}

func (g *classicGroup) rejoin(call *joinCall) {
	m, err := g.member(call.joiner.ID, call.joiner.InstanceID)
	switch {
	case err != nil:
		call.refuse(err, call.joiner.ID)
	// It missed the last answer. But a stable group's leader joins to say that topics have changed.
	case m.protocols.Equal(call.protocols) && (g.phase == syncing || g.phase == stable && m != g.leader):
		g.keepAlive(m)
		call.answer(g.welcome(m))
	case !g.hasRoom(int64(call.protocols.Size() - m.protocols.Size())):
		call.refuse(errNoRoom, m.ID)
	default:
		g.setProtocols(m, call.protocols)
		m.RebalanceTimeoutMillis, m.SessionTimeoutMillis = call.joiner.RebalanceTimeoutMillis, call.joiner.SessionTimeoutMillis
		g.park(call, m)
	}
}

// park holds a member's join until the next generation starts.
func (g *classicGroup) park(call *joinCall, m *classicMember) {
	if earlier := g.takeJoin(m); earlier != nil {
		earlier.refuse(kerr.RebalanceInProgress, m.ID)
	}
	m.join = call
	g.joined++
	g.rebalance()
}

// replaceStatic lets a restarted static member take over from its old self, and
// fences that one. A stable group is spared a rebalance if its protocol stands.
func (g *classicGroup) replaceStatic(call *joinCall, old *classicMember, id string) {
	m := call.member(id)
	m.Assignment = old.Assignment
	if !g.hasRoom(m.size() - old.size()) {
		call.refuse(errNoRoom, "")
		return
	}
	oldLeader := g.leader
	g.swap(old, m)
	inPlace := g.phase == stable && g.vote() == *g.protocol
	if inPlace {
		if err := g.write(g.record().Record()); err != nil {
			g.swap(m, old)
			g.keepAlive(old)
			call.refuse(err, "")
			return
		}
	}
	g.refuseParked(old, kerr.FencedInstanceID, old.ID)
	g.markSynced(old)
	g.keepAlive(m)
	if !inPlace {
		g.park(call, m)
		return
	}
	// A leader must not assign again, for nobody would hear of it. An old client
	// cannot be told so, and is left to think that another leads (KIP-814).
	resp := g.welcome(m)
	if call.version >= 9 {
		resp.SkipAssignment = m == g.leader
	} else {
		resp.LeaderID, resp.Members = oldLeader.ID, nil
	}
	call.answer(resp)
}

// welcome tells a member of the generation. Only the leader learns who else is in it.
func (g *classicGroup) welcome(m *classicMember) *kmsg.JoinGroupResponse {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.Generation, resp.LeaderID, resp.MemberID = g.generation, g.leader.ID, m.ID
	resp.ProtocolType, resp.Protocol = new(g.protocolType), g.protocol
	if m != g.leader {
		return resp
	}
	resp.Members = make([]kmsg.JoinGroupResponseMember, len(g.members))
	for i, other := range g.members {
		resp.Members[i] = kmsg.JoinGroupResponseMember{MemberID: other.ID, InstanceID: other.InstanceID, ProtocolMetadata: g.metadataOf(other)}
	}
	return resp
}
