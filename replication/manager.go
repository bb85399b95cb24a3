package replication

import (
	"slices"
	"time"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
)

// ManagerConfig is what all of a shard's replicas have in common.
type ManagerConfig struct {
	Node int32
	// How often retention is applied, and how often logs are checked for compaction.
	RetentionCheck, CompactionCheck time.Duration
	// MaxRewrittenBytes bounds the recompressed batches that wait for the disk.
	MaxRewrittenBytes int
	// Offline is called when a replica's log is found damaged, or its disk failed.
	Offline func(engine.LogID)
}

// An Assignment is what the cluster has decided about one replica on this node.
type Assignment struct {
	ID    engine.LogID
	Topic string

	Leader        int32
	LeaderEpoch   batch.Epoch
	Replicas, ISR []int32

	MinInSync int
	Policy    engine.Policy
	// Deletable says that the topic's cleanup policy allows DeleteRecords.
	Deletable bool
	// Rules are for produced batches. Now and AllowZstd are set for each batch.
	Rules batch.Rules
}

// A Manager holds one shard's replicas.
type Manager struct {
	cfg    ManagerConfig
	loop   *netio.Loop
	stores []*engine.Store

	logs     map[engine.LogID]*engine.Log // With or without a replica.
	replicas map[engine.LogID]*Replica
	checks   checkPool

	retention, compaction netio.Timer
	closed                bool
}

// NewManager starts a shard's stores, one per data directory. A log that is never
// assigned or removed is left as it is.
func NewManager(loop *netio.Loop, stores []*engine.Store, cfg ManagerConfig) *Manager {
	m := &Manager{cfg: cfg, loop: loop, stores: stores, logs: map[engine.LogID]*engine.Log{}, replicas: map[engine.LogID]*Replica{}}
	m.checks.init(loop, cfg.MaxRewrittenBytes)
	for _, s := range stores {
		s.Start(loop)
		for l := range s.Logs() {
			m.logs[l.ID()] = l
		}
	}
	m.retention.Fire, m.compaction.Fire = m.applyRetention, m.compact
	loop.After(&m.retention, cfg.RetentionCheck)
	loop.After(&m.compaction, cfg.CompactionCheck)
	return m
}

// Replica returns the replica of a partition, or nil if this shard has none.
func (m *Manager) Replica(id engine.LogID) *Replica { return m.replicas[id] }

// Assign creates a replica or updates it.
func (m *Manager) Assign(a Assignment) {
	if m.closed {
		return
	}
	if m.logs[a.ID] == nil {
		m.logs[a.ID] = m.emptiestStore().Create(a.ID, a.Topic)
	}
	if m.replicas[a.ID] == nil {
		m.replicas[a.ID] = newReplica(m, m.logs[a.ID])
	}
	m.replicas[a.ID].assign(a)
}

func (m *Manager) emptiestStore() *engine.Store {
	best := m.stores[0]
	for _, s := range m.stores[1:] {
		if s.Err() == nil && (best.Err() != nil || s.Len() < best.Len()) {
			best = s
		}
	}
	return best
}

// Remove deletes the shard's logs of a topic. done runs once their files are gone.
func (m *Manager) Remove(topic [16]byte, done func()) {
	if m.closed {
		return
	}
	pending := newCountdown(done)
	for _, l := range m.allLogs() {
		if id := l.ID(); id.Topic == topic {
			r := m.replicas[id]
			delete(m.replicas, id)
			delete(m.logs, id)
			l.Delete(pending.add())
			if r != nil {
				r.update()
			}
		}
	}
	pending.finish()
}

// Close closes the stores. Every produce must be done and every range released.
func (m *Manager) Close(done func()) {
	m.closed = true
	m.loop.StopTimer(&m.retention)
	m.loop.StopTimer(&m.compaction)
	pending := newCountdown(done)
	for _, s := range m.stores {
		s.Close(pending.add())
	}
	pending.finish()
}

// applyRetention runs on a timer, so it reaches logs that get no writes too.
func (m *Manager) applyRetention() {
	for _, l := range m.allLogs() {
		if r := m.replicas[l.ID()]; r != nil {
			l.Expire(r.highWatermark)
			r.update()
		}
	}
	m.loop.After(&m.retention, m.cfg.RetentionCheck)
}

// compact lets no record go for the sake of one that is not committed.
func (m *Manager) compact() {
	for _, s := range m.stores {
		for l := range s.Logs() {
			if r := m.replicas[l.ID()]; r != nil {
				l.AllowCompaction(r.highWatermark)
			}
		}
		s.Compact()
	}
	m.loop.After(&m.compaction, m.cfg.CompactionCheck)
}

// allLogs lists the logs in a repeatable order.
func (m *Manager) allLogs() (logs []*engine.Log) {
	for _, s := range m.stores {
		logs = slices.AppendSeq(logs, s.Logs())
	}
	return logs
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
