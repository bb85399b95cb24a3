package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/raft/v3"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/replication/peer"
)

// Nobody stands for a node id where there is no leader.
const Nobody int32 = -1

// ErrRemoved is wrapped by the error that ends a node which is a member no more.
var ErrRemoved = errors.New("this node is no longer a member of its cluster")

// A Founder is one of --voters.
type Founder struct {
	ID   int32
	Addr string
}

// Config describes a Node. The callbacks run on its loop, but for MakeRoom.
type Config struct {
	Sys    netio.System
	Loop   *netio.Loop
	Logger *slog.Logger

	Dir string
	// Fresh says that the node has never finished a start. Only then may it found a
	// cluster, with the id Cluster, or join one with another id.
	Fresh   bool
	Cluster string
	Node    int32
	Addr    string // Where peers reach it, if they can.

	// With neither Founders nor Join, an empty node founds a cluster of one.
	Founders []Founder
	Join     string
	Secret   []byte
	TLS      peer.TLS

	Settings      settings.Quorum
	SnapshotBytes int64
	MakeRoom      func()

	// Changed follows anything that the Node's methods may show.
	Changed func()
	Ticked  func()
	// Received gets the messages that are not Raft's. An error ends the link.
	Received func(from *link.Peer, kind link.Kind, body []byte) error
	Unlinked func(node int32)
	// Full says that a lone node's disk refused the proposal in flight, which has left no
	// trace. With other members, a full disk is only a slow one.
	Full func()
	// Failed is called at most once. Stop must still be called.
	Failed func(error)
}

// Timing is the settings in ticks.
type Timing struct {
	Tick              time.Duration
	Election, Session int
}

// Ticks rounds d up.
func (t Timing) Ticks(d time.Duration) int { return int((d + t.Tick - 1) / t.Tick) }

// A Node is one member, or one that is about to be.
type Node struct {
	cfg         Config
	timing      Timing
	incarnation uint64
	self        raftlog.Identity // Zero until the file is open.

	file    *raftlog.File
	storage storage
	// raft is nil until the node has a cluster, once it has failed, and after a lone
	// node's disk refused what Raft took for written.
	raft    *raft.RawNode
	applied state
	// proposed is this node's latest proposal.
	proposed Position

	mesh     *link.Mesh
	disk     disk
	election election
	seeker   seeker
	tenure   tenure

	stepTask netio.Task
	ticker   netio.Timer

	stopping, failed, meshStopped bool
	onStop                        []func()
}

// Start opens the log, and goes on from there by itself.
func Start(cfg Config) *Node {
	n := &Node{cfg: cfg, file: raftlog.New(cfg.Sys.FS(), cfg.Dir, cfg.MakeRoom), applied: state{image: metadata.Empty()}}
	n.timing.Tick = cfg.Settings.Heartbeat
	n.timing.Election = max(n.timing.Ticks(cfg.Settings.Election), 3)
	n.timing.Session = max(n.timing.Ticks(cfg.Settings.Session), 5)
	n.incarnation = n.newID()
	n.election.leader, n.election.former = Nobody, Nobody
	n.stepTask.Run, n.ticker.Fire, n.disk.retry.Fire, n.election.soon.Fire = n.step, n.tick, n.poke, n.campaignIfLeaderless
	n.mesh = link.New(link.Config{
		Sys: cfg.Sys, Loop: cfg.Loop, Secret: cfg.Secret, TLS: cfg.TLS, Logger: cfg.Logger, SilentTicks: n.timing.Session,
		Card: n.card, Status: n.status, Judge: n.judge, Received: n.received, Changed: n.linkChanged, Echoed: n.poke,
		Died: n.died, Expelled: n.expelled, Refused: n.refusedByMember,
	})
	n.open()
	return n
}

func (n *Node) random() uint64 {
	var b [8]byte
	n.cfg.Sys.Random(b[:])
	return binary.BigEndian.Uint64(b[:])
}

func (n *Node) newID() uint64 { return n.random()>>1 | 1 }

// Cluster is empty until the node has founded or joined one.
func (n *Node) Cluster() string { return n.self.Cluster }

// RaftID names this node's log. It is known once Cluster is.
func (n *Node) RaftID() uint64 { return n.self.RaftID }

// Incarnation names this start.
func (n *Node) Incarnation() uint64 { return n.incarnation }

// Timing is the settings in ticks.
func (n *Node) Timing() Timing { return n.timing }

// Image is the result of the entries up to Applied, and so is Roster.
func (n *Node) Image() *metadata.Image { return n.applied.image }

// Roster lists the members.
func (n *Node) Roster() Roster { return n.applied.roster }

// Applied is the index of the last entry that has taken effect here.
func (n *Node) Applied() uint64 { return n.applied.at.Index }

// Alone reports whether this node is the only member.
func (n *Node) Alone() bool { return len(n.applied.roster.Members) == 1 }

// Peer returns another node's link and liveness, or nil.
func (n *Node) Peer(node int32) *link.Peer { return n.mesh.Peer(node) }

// Accept takes over a Control connection.
func (n *Node) Accept(sock peer.Socket, h peer.Hello) { n.mesh.Accept(sock, h) }

func (n *Node) card() link.Card {
	c := link.Card{
		Cluster: n.self.Cluster, Node: n.cfg.Node, RaftID: n.self.RaftID, Incarnation: n.incarnation,
		Addr: n.cfg.Addr, Roster: n.applied.roster.Edition, Founders: n.seeker.founders, Tick: n.timing.Tick,
	}
	if !n.cfg.Fresh {
		c.Cluster = n.cfg.Cluster
	}
	return c
}

func (n *Node) status() link.Status {
	s := link.Status{Applied: n.Applied(), Stalled: n.Stalled(), Leader: n.Leader()}
	if leader := n.Peer(s.Leader); leader.Linked() {
		s.LeaderAddr = leader.Card.Addr
	}
	return s
}

// poke has step run at the end of the turn.
func (n *Node) poke() { n.cfg.Loop.Defer(&n.stepTask) }

func (n *Node) step() {
	for n.advance(); n.raft != nil && !n.stopping && n.keepMembers(); {
		n.advance()
	}
	n.noteLeader()
	if !n.stopping && !n.ticker.Pending() && (len(n.mesh.Peers()) > 0 || n.seeker.active()) {
		n.cfg.Loop.After(&n.ticker, n.timing.Tick)
	}
	n.cfg.Changed()
	n.finishStop()
}

// tick is set anew each time, so a process that was paused sees one tick, not many.
func (n *Node) tick() {
	n.mesh.Tick()
	n.tickDisk()
	n.tickSeeker()
	if n.Leads() {
		n.tickTenure()
		n.raft.Tick()
	} else if n.raft != nil {
		n.tickElection()
	}
	n.cfg.Ticked()
	n.poke()
}

func (n *Node) expelled(cause string) { n.fail(fmt.Errorf("%w: %s", ErrRemoved, cause)) }

// refusedByMember ends a start whose node id is in use. This process may run on a copy of
// the other's files, and must not be waiting to take over when that one restarts.
func (n *Node) refusedByMember(cause error) {
	if self, _ := n.Image().Broker(n.cfg.Node); self.Incarnation != n.incarnation {
		n.fail(fmt.Errorf("the cluster refuses this node: %w", cause))
	}
}

// A StorageError is a failure of the log's file.
type StorageError struct {
	Path string
	Err  error
}

func (e StorageError) Error() string {
	return fmt.Sprintf("cannot use the metadata log %s: %v", e.Path, e.Err)
}

func (e StorageError) Unwrap() error { return e.Err }

func (n *Node) failStorage(err error) { n.fail(StorageError{n.file.Path(), err}) }

func (n *Node) fail(err error) {
	if !n.failed {
		n.failed = true
		n.dropRaft()
		n.quit()
		n.cfg.Failed(err)
	}
}

// Stop ends the links, finishes the writes that Raft has asked for, closes the log and
// calls done, unless that is nil.
func (n *Node) Stop(done func()) {
	if done != nil {
		n.onStop = append(n.onStop, done)
	}
	n.quit()
}

func (n *Node) quit() {
	if n.poke(); n.stopping {
		return
	}
	n.stopping = true
	n.cfg.Loop.StopTimer(&n.ticker)
	n.cfg.Loop.StopTimer(&n.election.soon)
	n.mesh.Stop(func() {
		n.meshStopped = true
		n.poke()
	})
}

func (n *Node) finishStop() {
	if len(n.onStop) == 0 || !n.meshStopped || n.disk.busy {
		return
	}
	waiting := n.onStop
	if n.dropRaft(); !n.disk.closed {
		n.disk.closed = true
		n.run(n.file.Close, n.failOn)
		return
	}
	n.onStop = nil
	for _, done := range waiting {
		done()
	}
}
