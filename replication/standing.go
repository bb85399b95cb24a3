package replication

import "millrace/engine/batch"

// trustTicks is how long another node must have led before a damaged log is given up. A
// leader that is dead or lost itself is gone by then, and the log may be all that is left.
const trustTicks = 15

// A replica's standing is whether the log on this node's disk is the one that the
// cluster has on record:
//
//	unrecorded --Present--> recorded --Lost--> lost --Forget--> unrecorded
//	                            ^----Present----'
//
// Only an unrecorded replica may create or wipe its log, and only a recorded one may
// take data. So a replica that has lost records can never pass for one that has them.
type standing struct {
	replica *Replica
	// strays says that the shard's other directories may have logs of the partition too.
	strays bool

	reported Report // The last, while the assignment does not show it.
	waited   int    // Ticks since then.
	// A damaged log has waited so many ticks under the leader of that epoch.
	waitedForLeader int
	epoch           batch.Epoch
}

// step does what the log and the assignment, as they are now, call for.
func (s *standing) step() {
	r := s.replica
	if r.fate == assigned && !r.self.recorded() && !r.manager.closed {
		s.prepareLog()
	}
	r.audit.step()
	// Until the log is in sync, a stray may have records that it lacks.
	if s.strays && r.whole() && r.self.InSync && !r.self.Lost && !r.manager.closed {
		s.strays = false
		r.manager.shelves.deleteAllBut(r.assignment.ID, r.log)
	}
	state := s.stateToReport()
	if last := &s.reported; state == 0 {
		last.State = 0
	} else if last.State != state || last.Since != r.self.Since {
		s.report(state)
	}
}

// prepareLog gives an unrecorded replica an empty log. What is left from an earlier
// time as a replica must not count: it may lack tombstones that have expired since.
func (s *standing) prepareLog() {
	r := s.replica
	m, a := r.manager, &r.assignment
	switch {
	case m.shelves.clearing(a.ID):
	case r.wiped && (r.intake.appended.head != nil || len(r.copied) > 0): // A failed disk still holds their bytes.
	case !r.hasLog():
		r.adopt(m.shelves.create(a))
	case r.log.Dir().Err() != nil:
		// Only once it is Lost can no report of this log still be on its way.
		if r.self.Lost && m.shelves.haveRoom() {
			m.cfg.Logger.Warn("giving up a replica's log on a failed disk, to copy it anew on another", "partition", r.log.String(), "dir", r.log.Dir().Path())
			s.wipe()
		}
	case s.outlivedItsRecord():
	case r.log.Damaged() || r.log.End() > 0 && r.anotherLeads():
		m.cfg.Logger.Warn("deleting a replica's log, to copy it anew", "partition", r.log.String(), "leader", a.Leader)
		s.wipe()
	}
	if r.wiped || r.self.Lost {
		m.upkeep.keepTicking()
	}
}

// outlivedItsRecord reports a damaged log in a replica that the metadata calls new. The
// metadata has then lost its last write, and the log may be the only copy. It is put on
// record again, to be kept or repaired as any damaged log is.
func (s *standing) outlivedItsRecord() bool {
	r := s.replica
	return r.self.Since == 0 && r.log.Damaged() && r.log.Dir().Err() == nil
}

// wipe makes way for a new log. If that can go to another directory, the best of the old ones
// stays as a stray: the leader may yet fail before it has been copied.
func (s *standing) wipe() {
	r, m := s.replica, s.replica.manager
	kept := m.shelves.worthKeeping(r.assignment.ID)
	if r.wiped, s.strays = true, kept != nil; s.strays {
		m.cfg.Logger.Info("keeping an old copy of a replica until the new one is in sync", "partition", kept.String(), "dir", kept.Dir().Path())
	}
	m.shelves.deleteAllBut(r.assignment.ID, kept)
}

func (s *standing) stateToReport() State {
	r := s.replica
	switch self := &r.self; {
	case r.fate != assigned || r.manager.closed:
	case !self.recorded():
		return s.stateOfNewLog()
	case r.whole() && self.Lost:
		return Present
	case r.whole():
	case !self.Lost:
		return Lost
	case !r.anotherLeads():
	case s.onFailedDisk(): // With no other disk to take it, it waits for a restart.
		if s.trustsLeader() && r.manager.shelves.haveRoom() {
			return Forget
		}
	case !r.hasLog() || s.trustsLeader() && !r.audit.awaited():
		return Forget
	}
	return 0
}

// onFailedDisk reports whether the recorded log is, or may be, on a disk that is offline.
func (s *standing) onFailedDisk() bool {
	r := s.replica
	if r.hasLog() {
		return r.log.Dir().Err() != nil
	}
	return r.manager.stores[0].Partial()
}

func (s *standing) trustsLeader() bool {
	r := s.replica
	if s.epoch != r.assignment.LeaderEpoch {
		s.epoch, s.waitedForLeader = r.assignment.LeaderEpoch, 0
	}
	r.manager.upkeep.keepTicking()
	return s.waitedForLeader >= trustTicks
}

func (s *standing) stateOfNewLog() State {
	r := s.replica
	switch {
	case !r.hasLog():
	case s.outlivedItsRecord():
		return Present
	case r.log.Err() != nil && !r.self.Lost:
		return Lost
	case r.log.Err() == nil && r.log.Checkpointed() && (r.log.End() == 0 || r.assignment.Leader == r.self.Node):
		return Present
	}
	return 0
}

func (s *standing) report(state State) {
	r, m := s.replica, s.replica.manager
	report := Report{ID: r.assignment.ID, BrokerEpoch: m.links.peers[r.self.Node].Epoch, Since: r.self.Since, State: state}
	if state == Present {
		report.Dir = r.log.Dir().ID()
	}
	s.reported, s.waited = report, 0
	m.cfg.Controller.Report(report)
	m.upkeep.keepTicking()
}

func (s *standing) tick() {
	r := s.replica
	if !r.self.Lost {
		s.waitedForLeader = 0
	} else if s.reported.State == 0 {
		s.waitedForLeader++
	}
	if (r.self.Lost || r.wiped) && s.reported.State == 0 {
		s.step()
	}
	if s.reported.State == 0 {
		return
	}
	if s.waited++; s.waited >= repeatTicks {
		s.report(s.reported.State)
	}
	r.manager.upkeep.keepTicking()
}
