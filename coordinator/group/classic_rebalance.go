package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
)

// An initialDelay holds an empty group's first rebalance back while members keep
// arriving, so that a fleet that starts together rebalances once (KIP-134).
type initialDelay struct {
	running  bool
	arrivals bool          // Someone has joined since the delay was last extended.
	left     time.Duration // What remains of the rebalance timeout.
}

// rebalance asks every member to join, unless that is under way.
func (g *classicGroup) rebalance() {
	switch g.phase {
	case empty:
		delay := g.c.limits.InitialRebalanceDelay
		g.delay = initialDelay{running: true, left: g.rebalanceTimeout() - delay}
		g.c.loop.After(&g.deadline, delay)
	case syncing, stable:
		for _, m := range g.members {
			g.markSynced(m)
			if call := m.takeSync(); call != nil {
				call.refuse(kerr.RebalanceInProgress)
				g.keepAlive(m)
			}
		}
		g.c.loop.After(&g.deadline, g.rebalanceTimeout())
	}
	g.phase = joining
	if !g.delay.running {
		g.endJoiningIfAllIn()
	}
}

// memberLost follows a removal that no request asked for. The member may be the last that the rest were waiting for.
func (g *classicGroup) memberLost() {
	if g.phase == joining {
		g.endJoiningIfAllIn()
	} else {
		g.rebalance()
	}
}

func (g *classicGroup) rebalanceTimeout() time.Duration {
	var longest int32
	for _, m := range g.members {
		longest = max(longest, m.RebalanceTimeoutMillis)
	}
	return millis(longest)
}

func (g *classicGroup) deadlinePassed() {
	switch d := &g.delay; {
	case g.phase != joining:
		g.c.log.Info("members did not sync in time", "group", g.id, "members", g.unsynced)
		g.remove(func(m *classicMember) bool { return m.unsynced })
		g.rebalance()
	case d.running && d.arrivals && d.left > 0:
		more := min(g.c.limits.InitialRebalanceDelay, d.left)
		d.arrivals, d.left = false, d.left-more
		g.c.loop.After(&g.deadline, more)
	default:
		g.endJoining()
	}
}

func (g *classicGroup) endJoiningIfAllIn() {
	if g.phase == joining && g.joined == len(g.members) && len(g.pending) == 0 {
		g.endJoining()
	}
}

// endJoining starts the next generation. Static members that have not joined stay
// in it, until their sessions end (KIP-345).
func (g *classicGroup) endJoining() {
	g.delay = initialDelay{}
	g.remove(func(m *classicMember) bool { return m.join == nil && m.InstanceID == nil })
	switch {
	case len(g.members) == 0:
		g.becomeEmpty()
	case g.joined == 0: // Nobody could lead.
		g.c.loop.After(&g.deadline, max(g.rebalanceTimeout(), retryDelay))
	default:
		g.startSyncing()
	}
}

func (g *classicGroup) becomeEmpty() {
	next := &state.Classic{ProtocolType: g.protocolType, Generation: g.generation + 1, ChangedAt: g.c.now()}
	if g.write(next.Record()) != nil {
		g.c.loop.After(&g.deadline, retryDelay)
		return
	}
	g.c.loop.StopTimer(&g.deadline)
	g.phase, g.generation, g.protocol = empty, next.Generation, nil
}

func (g *classicGroup) startSyncing() {
	if g.leader == nil || g.leader.join == nil {
		g.leader = g.members[slices.IndexFunc(g.members, func(m *classicMember) bool { return m.join != nil })]
	}
	protocol := g.vote()
	g.phase, g.protocol = syncing, &protocol
	g.generation++
	for _, m := range g.members {
		if call := g.takeJoin(m); call != nil {
			call.answer(g.welcome(m))
			g.keepAlive(m)
		}
		m.newcomer, m.unsynced = false, true
	}
	g.unsynced = len(g.members)
	g.c.loop.After(&g.deadline, g.rebalanceTimeout())
}

func (g *classicGroup) markSynced(m *classicMember) {
	if !m.unsynced {
		return
	}
	m.unsynced = false
	if g.unsynced--; g.unsynced == 0 {
		g.c.loop.StopTimer(&g.deadline)
	}
}
