package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
	"millrace/netio"
)

// A newcomer cannot send heartbeats while its first join is parked. This is its
// session meanwhile, so that one whose client gave up does not stay for ever.
const newcomerTimeout = 5 * time.Minute

// pendingSize estimates the memory of a pending id, beyond its text.
const pendingSize = 160

type classicMember struct {
	// Assignment is that of the last generation that was stable.
	state.ClassicMember
	protocols state.Protocols

	session  netio.Timer
	newcomer bool
	unsynced bool
	// These are parked until the rest of the group, or its leader, has caught up.
	join *joinCall
	sync *syncCall
}

func (m *classicMember) size() int64 { return int64(m.Size() + m.protocols.Size()) }

func (g *classicGroup) add(m *classicMember) {
	g.members = append(g.members, m)
	g.index(m)
	if g.leader == nil {
		g.leader = m
	}
}

// remove takes members out of the group. The caller then sees to a rebalance.
func (g *classicGroup) remove(gone func(*classicMember) bool) {
	g.members = slices.DeleteFunc(g.members, func(m *classicMember) bool {
		if !gone(m) {
			return false
		}
		g.refuseParked(m, kerr.UnknownMemberID, "")
		g.markSynced(m)
		g.unindex(m)
		return true
	})
	if g.leader != nil && g.byID[g.leader.ID] == nil {
		if g.leader = nil; len(g.members) > 0 {
			g.leader = g.members[0]
		}
	}
}

func (g *classicGroup) removeOne(m *classicMember) {
	g.remove(func(other *classicMember) bool { return other == m })
}

// swap puts a member in the place of another. It can be undone by swapping back.
func (g *classicGroup) swap(old, m *classicMember) {
	g.members[slices.Index(g.members, old)] = m
	g.unindex(old)
	g.index(m)
	if g.leader == old {
		g.leader = m
	}
}

func (g *classicGroup) index(m *classicMember) {
	g.byID[m.ID] = m
	if m.InstanceID != nil {
		g.instances[*m.InstanceID] = m
	}
	g.count(m, +1)
	m.session.Fire = func() { g.sessionEnded(m) }
}

func (g *classicGroup) unindex(m *classicMember) {
	delete(g.byID, m.ID)
	if m.InstanceID != nil {
		delete(g.instances, *m.InstanceID)
	}
	g.count(m, -1)
	g.c.loop.StopTimer(&m.session)
}

func (g *classicGroup) count(m *classicMember, delta int) {
	for _, p := range m.protocols {
		g.support.Add(p.Name, delta)
	}
	g.c.account.charge(int64(delta) * m.size())
}

func (g *classicGroup) setProtocols(m *classicMember, protocols state.Protocols) {
	g.count(m, -1)
	m.protocols, m.Metadata = protocols, nil
	g.count(m, +1)
}

// refuseParked answers what a member has parked. A refused join names memberID.
func (g *classicGroup) refuseParked(m *classicMember, err *kerr.Error, memberID string) {
	if call := g.takeJoin(m); call != nil {
		call.refuse(err, memberID)
	}
	if call := m.takeSync(); call != nil {
		call.refuse(err)
	}
}

func (g *classicGroup) takeJoin(m *classicMember) *joinCall {
	call := m.join
	if call != nil {
		m.join = nil
		g.joined--
	}
	return call
}

func (m *classicMember) takeSync() *syncCall {
	call := m.sync
	m.sync = nil
	return call
}

func (g *classicGroup) keepAlive(m *classicMember) {
	g.c.loop.After(&m.session, millis(m.SessionTimeoutMillis))
}

func (g *classicGroup) sessionEnded(m *classicMember) {
	if !m.newcomer && (m.join != nil || m.sync != nil) {
		return // It is waiting for us. The answer starts a new session.
	}
	g.c.log.Info("a member's session timed out", "group", g.id, "member", m.ID)
	g.removeOne(m)
	g.memberLost()
}

// addPending remembers an id until its owner comes back with it (KIP-394).
func (g *classicGroup) addPending(id string, timeout time.Duration) {
	expiry := &netio.Timer{Fire: func() {
		g.dropPending(id)
		g.endJoiningIfAllIn()
	}}
	g.pending[id] = expiry
	g.c.account.charge(int64(pendingSize + len(id)))
	g.c.loop.After(expiry, timeout)
}

// dropPending reports whether id was pending.
func (g *classicGroup) dropPending(id string) bool {
	expiry := g.pending[id]
	if expiry == nil {
		return false
	}
	delete(g.pending, id)
	g.c.account.charge(-int64(pendingSize + len(id)))
	g.c.loop.StopTimer(expiry)
	return true
}

func (g *classicGroup) dropAllPending() {
	for _, id := range sortedKeys(g.pending) {
		g.dropPending(id)
	}
}
