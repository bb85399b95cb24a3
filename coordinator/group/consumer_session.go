package group

import (
	"millrace/coordinator/group/state"
	"millrace/netio"
)

// A session holds the deadlines of a consumer group's member. Missing one removes it.
type session struct {
	heartbeat netio.Timer
	revoke    netio.Timer
	// step runs while a classic member owes the join or the sync that it was asked for.
	step netio.Timer
}

func (g *consumerGroup) startSession(m *state.Member) {
	s := new(session)
	s.heartbeat.Fire = func() { g.expel(m.ID, &s.heartbeat, "a member's session timed out") }
	s.revoke.Fire = func() { g.expel(m.ID, &s.revoke, "a member did not revoke its partitions in time") }
	s.step.Fire = func() { g.expel(m.ID, &s.step, "a classic member did not join or sync in time") }
	g.sessions[m.ID] = s
	g.keepAlive(m)
}

func (g *consumerGroup) endSession(id string) {
	if s := g.sessions[id]; s != nil {
		g.c.loop.StopTimer(&s.heartbeat)
		g.c.loop.StopTimer(&s.revoke)
		g.c.loop.StopTimer(&s.step)
		delete(g.sessions, id)
	}
}

func (g *consumerGroup) keepAlive(m *state.Member) {
	timeout := millis(m.Subscription.SessionTimeoutMillis)
	if !m.Subscription.Classic() {
		timeout = g.c.host.Settings(g.id).SessionTimeout
	}
	g.c.loop.After(&g.sessions[m.ID].heartbeat, timeout)
}

// watchRevocation follows a change to what a member owns.
func (g *consumerGroup) watchRevocation(m *state.Member) {
	revoke := &g.sessions[m.ID].revoke
	if len(m.Current.Revoking) > 0 {
		g.c.loop.After(revoke, millis(m.Subscription.RebalanceTimeoutMillis))
	} else {
		g.c.loop.StopTimer(revoke)
	}
}

func (g *consumerGroup) expel(id string, fired *netio.Timer, why string) {
	if g.remove(g.Members[id]) != nil {
		g.c.loop.After(fired, retryDelay)
		return
	}
	g.c.log.Info(why, "group", g.id, "member", id)
}
