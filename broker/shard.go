package broker

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"millrace/broker/auth"
	"millrace/broker/stats"
	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
	"millrace/coordinator/statelog"
	"millrace/coordinator/txn"
	"millrace/netio"
	"millrace/replication"
)

// drainTimeout is how long a stopping node waits for clients to take their answers.
const drainTimeout = 5 * time.Second

// A shard is one loop with the connections and the replicas that it owns.
type shard struct {
	node  *Node
	index int
	loop  *netio.Loop

	replicas *replication.Manager
	reports  reports
	topics   topicView
	cluster  clusterView
	memory   memory
	conns    []*conn

	stateLogs    *statelog.Runtime
	groups       coordinatorHost[*group.Coordinator]
	transactions coordinatorHost[*txn.Coordinator]
	errands      errands

	producePool producePool
	fetchWeight int // Of the fetch sessions that are not evicted.
	complaints  complaints
	audit       *auth.Audit
	logins      logins

	stopwatch stopwatch
	counters  stats.Counters
	traffic   map[metadata.TopicID]*stats.Traffic

	refreshQueued atomic.Bool
	refreshing    netio.Task

	drained    func() // Set while the shard waits for its connections to close.
	drainTimer netio.Timer
}

func newShard(n *Node, index int, loop *netio.Loop) *shard {
	s := &shard{node: n, index: index, loop: loop, traffic: map[metadata.TopicID]*stats.Traffic{}}
	s.memory.init(loop, n.cfg.clientMemory())
	s.reports.init(s)
	s.complaints = complaints{loop: loop, logger: n.cfg.Logger}
	s.audit = auth.NewAudit(loop, cmp.Or(n.cfg.Audit, n.cfg.Logger))
	s.logins.init(s)
	s.refreshing.Run = s.followPublished
	s.drainTimer.Fire = func() { s.eachConn((*conn).abort) }
	return s
}

func (s *shard) start(done func()) {
	n, links := s.node, &s.node.limits.Replication
	s.errands.init(s)
	s.replicas = replication.NewManager(s.loop, n.storage.Stores(s.index), replication.ManagerConfig{
		Node: n.cfg.NodeID, Sys: n.sys, Self: n.identity(), Controller: &s.reports, Coordinators: &s.errands, Logger: n.cfg.Logger,
		RetentionCheck: n.limits.RetentionCheck, CompactionCheck: n.limits.Cleaner.Backoff, MaxRewrittenBytes: s.memory.limit / 8,
		MaxLag: links.MaxLag, SlowSync: links.SlowSync, FetchBytes: links.FetchBytes, Fetches: links.Fetches, Memory: n.cfg.linkMemory(),
	})
	s.refresh()
	s.stateLogs = statelog.NewRuntime(s.loop, s.memory.limit/4, n.cfg.Logger)
	s.hostGroups()
	s.hostTransactions()
	done()
}

func (s *shard) add(c *conn) {
	c.index, s.conns = len(s.conns), append(s.conns, c)
	s.counters.ConnectionsOpened++
}

func (s *shard) remove(c *conn) {
	last := len(s.conns) - 1
	s.conns[c.index] = s.conns[last]
	s.conns[c.index].index = c.index
	s.conns[last], s.conns = nil, s.conns[:last]
	s.reportIfDrained()
}

func (s *shard) eachConn(visit func(*conn)) {
	for _, c := range slices.Clone(s.conns) {
		visit(c)
	}
}

// drain closes every connection once its requests in flight are answered.
func (s *shard) drain(done func()) {
	s.drained = done
	s.loop.After(&s.drainTimer, drainTimeout)
	s.replicas.Resign()
	s.stateLogs.Stop()
	s.errands.stopped = true
	s.eachConn((*conn).finish)
	s.reportIfDrained()
}

func (s *shard) reportIfDrained() {
	if done := s.drained; done != nil && len(s.conns) == 0 {
		s.drained = nil
		s.loop.StopTimer(&s.drainTimer)
		done()
	}
}

// closeStores waits for the errands, and for the coordinators' last reads and writes.
func (s *shard) closeStores(done func()) {
	s.errands.close(func() { s.stateLogs.WhenIdle(func() { s.replicas.Close(done) }) })
}

func (s *shard) stop() {
	s.audit.Close()
	s.memory.pool.Trim()
	s.loop.Stop()
}
