package replication

import (
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
	"millrace/netio/simio"
	"millrace/replication/peer"
)

// A rig is one partition on three nodes. The test plays the controller, so it decides
// who hears what, and when.
type rig struct {
	*testing.T
	world      *simio.World
	nodes      []*node
	assignment Assignment
	changes    []ISRChange
}

type node struct {
	*Manager
	rig     *rig
	machine *simio.Machine
	addr    netip.AddrPort
	reports []Report

	enlisting []func(Serial, *kerr.Error)
}

func (n *node) AlterISR(c ISRChange) { n.rig.changes = append(n.rig.changes, c) }
func (n *node) Reachable() bool      { return true }
func (n *node) Report(r Report)      { n.reports = append(n.reports, r) }
func (n *node) replica() *Replica    { return n.replicas[n.rig.assignment.ID] }

func (n *node) Enlist(_ Enlistment, done func(Serial, *kerr.Error)) {
	n.enlisting = append(n.enlisting, done)
}

// newRig has node 0 lead, with all three recorded and in sync.
func newRig(t *testing.T, tune func(*ManagerConfig)) *rig {
	netio.PoisonBuffers.Store(true)
	r := &rig{T: t, world: simio.NewWorld(simio.Config{Seed: 1})}
	t.Cleanup(r.world.Close)
	r.assignment = Assignment{
		ID: engine.LogID{Topic: [16]byte{1}}, Topic: "orders", MinInSync: 2,
		Policy: engine.Policy{SegmentBytes: 8 << 20, SegmentMillis: 1 << 40, RetentionBytes: -1, RetentionMillis: -1},
		Rules:  batch.Rules{MaxBytes: 4 << 20, MaxInflatedBytes: 4 << 20, Codec: batch.Keep, MaxBefore: 1 << 50, MaxAfter: 1 << 50},
	}
	var peers []Peer
	for id := range int32(3) {
		n := r.boot(id, tune)
		r.nodes, peers = append(r.nodes, n), append(peers, Peer{Node: id, Epoch: 1, Addr: n.addr.String(), Shards: 1})
		r.assignment.Replicas = append(r.assignment.Replicas, Member{Node: id, InSync: true})
	}
	for _, n := range r.nodes {
		n.do(func() { n.SetPeers(peers) })
	}
	r.publish(r.nodes...)
	for i, n := range r.nodes {
		r.until("a report", func() bool { return len(n.reports) > 0 })
		r.assignment.Replicas[i].Dir, r.assignment.Replicas[i].Since = n.reports[0].Dir, 1
	}
	r.publish(r.nodes...)
	return r
}

func (r *rig) boot(id int32, tune func(*ManagerConfig)) *node {
	n := &node{rig: r, machine: r.world.NewMachine(netip.AddrFrom4([4]byte{10, 0, 0, 1 + byte(id)}))}
	sys, logger := n.machine.Boot(), slog.New(slog.DiscardHandler)
	loop, err := sys.NewLoop(netio.LoopConfig{})
	r.must(err)
	sock, addr, err := sys.Listen(netip.AddrPortFrom(n.machine.Addr(), 9093))
	r.must(err)
	cfg := ManagerConfig{
		Node: id, Sys: sys, Self: peer.Identity{Cluster: "c", Node: id}, Controller: n, Coordinators: n, Logger: logger,
		RetentionCheck: time.Hour, CompactionCheck: time.Hour, MaxRewrittenBytes: 1 << 20,
		MaxLag: 4 * time.Second, FetchBytes: 16 << 10, Fetches: 32, Memory: 8 << 20,
	}
	if n.addr = addr; tune != nil {
		tune(&cfg)
	}
	var storage *engine.Storage
	open := func() {
		storage, err = engine.Open(sys, engine.Config{
			NodeID: id, Dirs: []string{"/data"}, Shards: 1, ShardOf: func(engine.LogID) int { return 0 },
			JournalBytes: 1 << 20, BypassBytes: 96 << 10, BufferBytes: 1 << 20, CheckpointBytes: 1 << 20, CheckpointInterval: time.Minute,
			MaxOpenFiles: 8, MaxProducers: 10, ProducerExpiry: time.Hour, Now: n.machine.Now(), Logger: logger,
		})
	}
	serve := func() {
		r.must(err)
		n.Manager = NewManager(loop, storage.Stores(0), cfg)
		peer.Listen(peer.ListenerConfig{Sys: sys, Loop: loop, Sock: sock, Self: func() peer.Identity { return cfg.Self }, Logger: logger, Accept: n.Accept})
	}
	loop.Post(&netio.Task{Run: func() { loop.Go(&netio.Job{Work: open, Done: serve}) }})
	r.until("recovery", func() bool { return n.Manager != nil })
	return n
}

// publish gives some nodes the assignment, under a new partition epoch.
func (r *rig) publish(to ...*node) {
	r.assignment.PartitionEpoch++
	a := r.assignment
	a.Replicas = slices.Clone(a.Replicas)
	for _, n := range to {
		n.do(func() { n.Assign(a) })
	}
}

func (r *rig) elect(leader int32, tell ...*node) {
	r.assignment.Leader = leader
	r.assignment.LeaderEpoch++
	r.publish(tell...)
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) until(what string, cond func() bool) {
	if r.Helper(); !r.world.RunUntil(cond, time.Minute) {
		r.Fatalf("waited in vain for %s", what)
	}
}

// do runs f on the node's loop.
func (n *node) do(f func()) {
	ran := false
	n.loop.Post(&netio.Task{Run: func() { f(); ran = true }})
	n.rig.until("a turn", func() bool { return ran })
}

type sent struct {
	Produce
	rig  *rig
	done bool
}

// send produces one record of a size with acks=all.
func (n *node) send(size int, producer *batch.Producer) *sent {
	b := batch.Builder{Producer: producer}
	b.Add(batch.Record{Timestamp: n.machine.Now().UnixMilli(), Value: make([]byte, size)})
	s := &sent{rig: n.rig}
	s.Produce = Produce{Batch: b.Build(), AcksAll: true, Timeout: 30 * time.Second, Done: func() { s.done = true }}
	n.do(func() { n.replica().Produce(&s.Produce) })
	return s
}

func (s *sent) want(code *kerr.Error) {
	s.rig.Helper()
	s.rig.until("an answer", func() bool { return s.done })
	if s.Fault == nil && code != nil || s.Fault != nil && s.Fault.Err != code {
		s.rig.Fatalf("the answer is %+v, want %v", s.Fault, code)
	}
}

func (s *sent) wantWaitingAfter(d time.Duration) {
	s.rig.Helper()
	if s.rig.world.RunFor(d); s.done {
		s.rig.Fatalf("the batch was answered, with %+v", s.Fault)
	}
}

func (n *node) stallDisk() *simio.Fault {
	return n.machine.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
}
