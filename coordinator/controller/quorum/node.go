package quorum

import (
	"errors"
	"fmt"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/replication/peer"
)

// Nobody stands for a node id where there is no leader.
const Nobody int32 = -1

// ErrRemoved is wrapped by the error that ends a node which is a member no more.
var ErrRemoved = errors.New("this node is no longer a member of its cluster")

// A Node is one member, or one that is about to be. It gives its parts their ticks, and
// carries work between them.
type Node struct {
	view

	core     core
	disk     disk
	seeker   seeker
	election election
	tenure   tenure

	ticker      netio.Timer
	meshStopped bool
	onStop      []func()
}

// Start opens the log, and goes on from there by itself.
func Start(cfg Config) *Node {
	n := &Node{view: view{cfg: cfg, timing: timingOf(cfg.Settings), applied: state{image: metadata.Empty()}}}
	n.incarnation = n.newID()
	n.stepTask.Run, n.ticker.Fire = n.step, n.tick
	n.core = core{view: &n.view, storage: &n.disk.storage}
	n.seeker = seeker{view: &n.view, owner: n}
	n.disk.init(&n.view, n)
	n.election.init(&n.core, &n.disk)
	n.tenure.init(&n.core, &n.disk)
	n.mesh = link.New(link.Config{
		Sys: cfg.Sys, Loop: cfg.Loop, Secret: cfg.Secret, TLS: cfg.TLS, Logger: cfg.Logger, SilentTicks: n.timing.Session,
		Card: n.card, Status: n.status, Judge: n.judge, Received: n.received, Changed: n.linkChanged, Echoed: n.poke,
		Died: n.election.died, Expelled: n.expelled, Refused: n.refusedByMember,
	})
	n.open()
	return n
}

// Accept takes over a Control connection.
func (n *Node) Accept(sock peer.Socket, h peer.Hello) { n.mesh.Accept(sock, h) }

// Seeking says what the node waits for before it can be sure of its cluster, or is nil.
func (n *Node) Seeking() error { return n.seeker.waitingFor() }

// Leader is the node that this one takes for the leader, or Nobody.
func (n *Node) Leader() int32 { return n.core.leader() }

// Leads reports whether this node has won its term.
func (n *Node) Leads() bool { return n.core.leads() }

// Leaderless is the ticks for which Leader has been Nobody.
func (n *Node) Leaderless() int { return n.election.leaderless }

// Term is the newest that this node has heard of.
func (n *Node) Term() uint64 { return n.core.term() }

// Stalled reports whether a write has been going on, or finding no space, for an election
// timeout. A lone node has no ticks to tell that by.
func (n *Node) Stalled() bool { return n.disk.ticks >= n.timing.Election }

// Health is the leader's judgement of the brokers.
func (n *Node) Health() *Health { return &n.tenure.health }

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

func (n *Node) step() {
	for n.advance(); n.core.running() && !n.stopping && n.tenure.act(); {
		n.advance()
	}
	if !n.Leads() {
		n.tenure.end()
	}
	if former := n.election.noteLeader(); former != Nobody {
		n.tenure.health.former = former
	}
	if !n.stopping && !n.ticker.Pending() && (len(n.mesh.Peers()) > 0 || n.seeker.active()) {
		n.cfg.Loop.After(&n.ticker, n.timing.Tick)
	}
	n.cfg.Changed()
	n.finishStop()
}

// tick is set anew each time, so a process that was paused sees one tick, not many.
func (n *Node) tick() {
	n.mesh.Tick()
	n.disk.tick()
	n.seeker.tick()
	if n.Leads() {
		n.election.rest()
		n.tenure.tick()
		n.core.raft.Tick()
	} else if n.core.running() {
		n.election.tick()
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
	n.election.stop()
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
		n.disk.close()
		return
	}
	n.onStop = nil
	for _, done := range waiting {
		done()
	}
}
