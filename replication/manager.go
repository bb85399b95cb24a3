package replication

import (
	"iter"
	"log/slog"
	"slices"
	"time"

	"millrace/engine"
	"millrace/netio"
	"millrace/replication/peer"
)

// ManagerConfig is what all of a shard's replicas have in common.
type ManagerConfig struct {
	Node         int32
	Sys          netio.System
	Self         peer.Identity
	Controller   Controller
	Coordinators Coordinators
	Logger       *slog.Logger

	// How often retention is applied, and how often logs are checked for compaction.
	RetentionCheck, CompactionCheck time.Duration
	// MaxRewrittenBytes bounds the recompressed batches that wait for the disk.
	MaxRewrittenBytes int

	// MaxLag is how long a follower may be behind or silent, and stay in sync.
	MaxLag time.Duration
	// SlowSync is the time below which no disk counts as slow. Zero means that none does.
	SlowSync time.Duration
	// A link has up to Fetches fetches of FetchBytes outstanding, as far as Memory,
	// which is for all of the shard's links, allows.
	FetchBytes, Fetches, Memory int
}

// A Manager holds one shard's replicas.
type Manager struct {
	cfg    ManagerConfig
	loop   *netio.Loop
	stores []*engine.Store

	shelves  shelves
	mover    *engine.Mover
	replicas map[engine.LogID]*Replica
	ordered  []*Replica // In a repeatable order.

	checks checkPool
	links  links
	upkeep upkeep

	resigned, closed bool
}

// NewManager starts a shard's stores, one per data directory. A log that is never
// assigned, unassigned or removed is left as it is.
func NewManager(loop *netio.Loop, stores []*engine.Store, cfg ManagerConfig) *Manager {
	m := &Manager{cfg: cfg, loop: loop, stores: stores, mover: engine.NewMover(loop), replicas: map[engine.LogID]*Replica{}}
	m.checks.init(loop, cfg.MaxRewrittenBytes)
	m.links.init(m)
	m.upkeep.start(m)
	m.shelves.start(m)
	return m
}

// Replica returns the replica of a partition, or nil if this shard has no log of it.
func (m *Manager) Replica(id engine.LogID) *Replica {
	if r := m.replicas[id]; r != nil && r.log != nil {
		return r
	}
	return nil
}

// Replicas yields the replicas that have a log.
func (m *Manager) Replicas() iter.Seq[*Replica] {
	return func(yield func(*Replica) bool) {
		for _, r := range m.ordered {
			if r.log != nil && !yield(r) {
				return
			}
		}
	}
}

// Assign creates a replica or updates it.
func (m *Manager) Assign(a Assignment) {
	if m.closed {
		return
	}
	r := m.replicas[a.ID]
	if r == nil {
		r = newReplica(m, &a)
		m.replicas[a.ID], m.ordered = r, append(m.ordered, r)
	}
	r.assign(a)
}

// Unassign deletes the shard's logs, if it has any, of a partition that has moved away.
func (m *Manager) Unassign(id engine.LogID) {
	if !m.closed {
		m.drop(id, moved, func() {})
	}
}

// Remove deletes the shard's logs of a topic. done runs once their files are gone, and so
// not while they may be on a disk that is offline.
func (m *Manager) Remove(topic [16]byte, done func()) {
	if m.closed {
		return
	}
	var ids []engine.LogID
	for _, r := range m.ordered {
		ids = append(ids, r.assignment.ID)
	}
	for _, s := range m.stores {
		for l := range s.Logs() {
			ids = append(ids, l.ID())
		}
	}
	pending := newCountdown(done)
	for _, id := range ids {
		if id.Topic == topic {
			m.drop(id, deleted, pending.add())
		}
	}
	if !m.stores[0].Partial() {
		pending.finish()
	}
}

func (m *Manager) drop(id engine.LogID, why fate, done func()) {
	r := m.replicas[id]
	if r != nil {
		last := m.ordered[len(m.ordered)-1]
		last.index, m.ordered[r.index] = r.index, last
		m.ordered = slices.Delete(m.ordered, len(m.ordered)-1, len(m.ordered))
		delete(m.replicas, id)
		r.fate = why
	}
	m.shelves.deleteAllBut(id, nil)
	m.shelves.whenDeleted(id, done)
	if r != nil {
		r.update()
	}
}

// Resign is for a node that is stopping. It ends every role that involves another
// node, so that no request waits for one.
func (m *Manager) Resign() {
	m.resigned = true
	for _, r := range m.ordered {
		r.update()
	}
}

// Close closes the links and then the stores. Every produce must be done and every
// range released.
func (m *Manager) Close(done func()) {
	m.closed = true
	m.Resign()
	m.upkeep.stop()
	m.shelves.stop()
	m.links.close(func() { m.closeStores(done) })
}

func (m *Manager) closeStores(done func()) {
	pending := newCountdown(done)
	for _, s := range m.stores {
		s.Close(pending.add())
	}
	pending.finish()
}

// A countdown calls done once finish has been called once more than add.
type countdown struct {
	left int
	done func()
}

func newCountdown(done func()) *countdown { return &countdown{left: 1, done: done} }

func (c *countdown) add() (finish func()) {
	c.left++
	return c.finish
}

func (c *countdown) finish() {
	if c.left--; c.left == 0 {
		c.done()
	}
}
