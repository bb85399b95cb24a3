package replication

import (
	"slices"

	"millrace/engine"
	"millrace/netio"
)

// maxPreferred bounds the wishes for replicas that have not arrived, and may never.
const maxPreferred = 1 << 16

// shelves are a shard's logs in all of its directories. A partition has several while it
// moves, and when a disk returns with one that has been replaced. Only the one in the
// directory that the cluster has on record ever counts.
type shelves struct {
	manager   *Manager
	logs      map[engine.LogID][]*engine.Log // With or without a replica.
	deleting  map[engine.LogID]*deletion
	preferred map[engine.LogID]*engine.Store // For a log that is yet to be created.
	measuring netio.Timer
}

// A deletion is a partition's logs whose files are going, and who waits for that.
type deletion struct {
	logs    []*engine.Log
	waiting []func()
}

func (s *shelves) start(m *Manager) {
	*s = shelves{
		manager: m, logs: map[engine.LogID][]*engine.Log{}, deleting: map[engine.LogID]*deletion{},
		preferred: map[engine.LogID]*engine.Store{},
	}
	for _, store := range m.stores {
		store.Start(m.loop)
		for l := range store.Logs() {
			s.add(l)
		}
	}
	if s.measuring.Fire = s.measure; len(m.stores) > 1 || m.stores[0].Partial() {
		m.loop.After(&s.measuring, engine.MeasureInterval)
	}
}

func (s *shelves) stop() { s.manager.loop.StopTimer(&s.measuring) }

func (s *shelves) measure() {
	for _, store := range s.manager.stores {
		store.MeasureSpace()
	}
	s.manager.loop.After(&s.measuring, engine.MeasureInterval)
}

func (s *shelves) add(l *engine.Log) { s.logs[l.ID()] = append(s.logs[l.ID()], l) }

// find returns the log in the recorded directory. Failing that it returns the longest,
// which only a forced election can make count, or nil.
func (s *shelves) find(id engine.LogID, recorded [16]byte) (longest *engine.Log) {
	for _, l := range s.logs[id] {
		if l.Dir().ID() == recorded {
			return l
		}
		if longest == nil || l.End() > longest.End() {
			longest = l
		}
	}
	return longest
}

func (s *shelves) prefer(id engine.LogID, store *engine.Store) {
	if len(s.preferred) >= maxPreferred {
		clear(s.preferred)
	}
	s.preferred[id] = store
}

func (s *shelves) create(a *Assignment) *engine.Log {
	store, vacant := s.preferred[a.ID], s.without(s.logs[a.ID]...)
	if delete(s.preferred, a.ID); !slices.Contains(vacant, store) || !hasRoom(store) {
		store = engine.Place(vacant)
	}
	l := store.Create(a.ID, a.Topic)
	s.add(l)
	return l
}

// haveRoom reports whether some directory can take a new log.
func (s *shelves) haveRoom() bool { return slices.ContainsFunc(s.manager.stores, hasRoom) }

func hasRoom(store *engine.Store) bool { return store.Dir().Fits(0) }

// without lists the stores that hold none of these logs.
func (s *shelves) without(logs ...*engine.Log) []*engine.Store {
	return slices.DeleteFunc(slices.Clone(s.manager.stores), func(store *engine.Store) bool {
		return slices.ContainsFunc(logs, func(l *engine.Log) bool { return l.Dir() == store.Dir() })
	})
}

// worthKeeping returns a partition's longest log that works, and leaves another directory with
// room for a copy as large, or nil.
func (s *shelves) worthKeeping(id engine.LogID) (best *engine.Log) {
	for _, l := range s.logs[id] {
		fits := func(store *engine.Store) bool { return store.Dir().Fits(l.Size()) }
		if l.Err() == nil && l.Size() > 0 && (best == nil || l.End() > best.End()) && slices.ContainsFunc(s.without(l), fits) {
			best = l
		}
	}
	return best
}

// deleteAllBut deletes a partition's logs. keep may be nil.
func (s *shelves) deleteAllBut(id engine.LogID, keep *engine.Log) {
	for _, l := range slices.Clone(s.logs[id]) {
		if l != keep {
			s.delete(l)
		}
	}
}

func (s *shelves) delete(l *engine.Log) {
	id := l.ID()
	if !slices.Contains(s.logs[id], l) {
		return
	}
	if s.logs[id] = withoutLog(s.logs[id], l); len(s.logs[id]) == 0 {
		delete(s.logs, id)
	}
	if s.deleting[id] == nil {
		s.deleting[id] = new(deletion)
	}
	s.deleting[id].logs = append(s.deleting[id].logs, l)
	l.Delete(func() { s.deleted(l) })
}

func (s *shelves) deleted(l *engine.Log) {
	id, d := l.ID(), s.deleting[l.ID()]
	if d.logs = withoutLog(d.logs, l); len(d.logs) == 0 {
		delete(s.deleting, id)
		for _, done := range d.waiting {
			done()
		}
	}
	if r := s.manager.replicas[id]; r != nil {
		r.update()
	}
}

// whenDeleted calls done once the files of all the partition's deleted logs are gone. On a
// failed disk that is never.
func (s *shelves) whenDeleted(id engine.LogID, done func()) {
	if d := s.deleting[id]; d != nil {
		d.waiting = append(d.waiting, done)
	} else {
		done()
	}
}

// clearing reports whether a disk that works has files of the partition still to delete.
// Until they are gone, no new log may take their names.
func (s *shelves) clearing(id engine.LogID) bool {
	d := s.deleting[id]
	return d != nil && slices.ContainsFunc(d.logs, func(l *engine.Log) bool { return l.Dir().Err() == nil })
}

func withoutLog(logs []*engine.Log, l *engine.Log) []*engine.Log {
	return slices.DeleteFunc(logs, func(other *engine.Log) bool { return other == l })
}
