package replication

import (
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/replication/peer"
)

// A damaged log may still hold the only good copy of its other records, since nobody reads
// old data and the rest may have rotted too. So it is given up only on another replica's audit:
//
//   - One with a blemish goes on working, and asks its leader, or its followers if it leads.
//     On an answer it takes itself offline, and so is lost.
//   - A lost one asks its leader before it asks to be forgotten.
//
// Only a replica that is in sync answers, once its disk has given back the whole log
// undamaged. Anything else is silence, and the question is repeated.
type audit struct {
	replica *Replica

	source *source // Kept connected while a lost replica asks.
	waited int     // Ticks since the last question.
	passed bool    // A lost replica's leader has answered, in epoch.
	epoch  batch.Epoch
}

// A subject is the body of an auditFrame, and of the soundFrame that answers it.
type subject struct {
	id    engine.LogID
	epoch batch.Epoch
}

func (k *links) sendSubject(conn *peer.Conn, kind byte, s subject) {
	w := k.message()
	w.UUID(s.id.Topic)
	w.Int32(s.id.Partition)
	w.Int32(int32(s.epoch))
	conn.Send(kind, *w)
}

func (k *links) takeSubject(conn *peer.Conn, kind byte, body *format.Reader) error {
	s := subject{engine.LogID{Topic: body.UUID(), Partition: body.Int32()}, batch.Epoch(body.Int32())}
	if body.Finish() != nil {
		return errBadFrame
	}
	switch r := k.manager.Replica(s.id); {
	case r == nil || r.assignment.LeaderEpoch != s.epoch:
	case kind == soundFrame:
		r.audit.answered()
	case r.intact() && r.self.InSync && conn.Queued() < maxBacklog && r.log.Audit():
		k.sendSubject(conn, soundFrame, s)
	}
	return nil
}

func (a *audit) answered() {
	r := a.replica
	switch {
	case a.replaceable():
		r.manager.cfg.Logger.Warn("another replica is whole, so this damaged one will be copied anew", "partition", r.log.String())
		r.log.MarkDamaged(r.log.Blemish())
	case a.awaited():
		a.passed, a.epoch = true, r.assignment.LeaderEpoch
	}
	r.update()
}

// replaceable reports whether the log has a blemish, and now is a good time to be without it.
// It is not while the minimum needs this one, and another may yet take its place: writes would
// stop. A leader waits only for a node that is down, since one that is up may be stuck at the blemish.
func (a *audit) replaceable() bool {
	r := a.replica
	if !r.intact() || r.log.Blemish() == nil || len(r.assignment.Replicas) == 1 {
		return false
	}
	for _, m := range r.assignment.Replicas {
		expected := r.manager.links.peers[m.Node].Fenced || !m.InSync && r.anotherLeads()
		if expected && r.self.InSync && r.assignment.inSync() == r.assignment.MinInSync {
			return false
		}
	}
	return true
}

// awaited reports whether a lost log must stay for want of its leader's word.
func (a *audit) awaited() bool {
	r := a.replica
	vouched := a.passed && a.epoch == r.assignment.LeaderEpoch
	return r.self.Lost && r.self.recorded() && r.hasLog() && r.log.Damaged() && r.anotherLeads() && !vouched
}

// step holds a link to the leader for as long as a lost replica needs one.
func (a *audit) step() {
	r := a.replica
	if !r.self.Lost {
		a.passed = false
	}
	var wanted *source
	if a.awaited() && !r.manager.resigned {
		wanted = r.manager.links.source(r.leaderShard())
		wanted.followers++
	}
	if a.source != nil {
		a.source.followers--
	}
	a.source = wanted
}

func (a *audit) tick() {
	r := a.replica
	if a.source == nil && !a.replaceable() {
		return
	}
	r.manager.upkeep.keepTicking()
	if a.waited++; a.waited < repeatTicks {
		return
	}
	switch a.waited = 0; {
	case a.source != nil && a.source.conn == nil:
		a.source.retryLater()
	case a.source != nil:
		a.ask(a.source.conn)
	case r.follower != nil:
		a.ask(r.follower.source.conn)
	case r.leader != nil:
		for _, f := range r.leader.followers {
			if f.InSync && f.stream != nil {
				a.ask(f.stream.feed.conn)
			}
		}
	}
}

func (a *audit) ask(conn *peer.Conn) {
	if r := a.replica; conn != nil && conn.Queued() < maxBacklog {
		r.manager.links.sendSubject(conn, auditFrame, subject{r.assignment.ID, r.assignment.LeaderEpoch})
	}
}
