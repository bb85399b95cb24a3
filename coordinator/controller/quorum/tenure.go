package quorum

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// tenure is what a node does and knows only while it leads.
type tenure struct {
	*view
	core *core
	disk *disk

	health     Health
	membership membership
	caughtUp   map[uint64]time.Time // By Raft id.
	// snapshotWait is the ticks since a snapshot has left, by the recipient's Raft id.
	snapshotWait map[uint64]int
	// handOverAt is the tick before which no other transfer is tried.
	handOverAt int
}

func (t *tenure) init(c *core, d *disk) {
	t.view, t.core, t.disk = c.view, c, d
	t.health = Health{view: c.view, former: Nobody}
	t.membership = membership{view: c.view, caughtUp: t.isCaughtUp}
}

func (t *tenure) end() {
	t.health.reset()
	t.membership.applicants, t.caughtUp, t.snapshotWait, t.handOverAt = nil, nil, nil, 0
}

func (t *tenure) tick() {
	if t.health.tick(); t.caughtUp == nil {
		t.caughtUp, t.snapshotWait = map[uint64]time.Time{}, map[uint64]int{}
	}
	for _, m := range t.Roster().Members {
		p, progress := t.Peer(m.Node), t.core.progress(m.RaftID)
		if p.Live() && progress.Match >= t.health.appliedAgo(2) {
			t.caughtUp[m.RaftID] = p.LastHeard
		}
		if progress.State != tracker.StateSnapshot || p.Busy() || p.Linked() && p.Status.Stalled {
			delete(t.snapshotWait, m.RaftID)
		} else if t.snapshotWait[m.RaftID]++; t.snapshotWait[m.RaftID] > t.timing.Session {
			t.core.raft.ReportSnapshot(m.RaftID, raft.SnapshotFailure)
		}
	}
}

func (t *tenure) isCaughtUp(m Member) bool {
	return t.core.progress(m.RaftID).Match >= t.health.appliedAgo(1)
}

// act hands the leadership over, or makes one change to the roster. It reports whether
// it has given Raft something to do.
func (t *tenure) act() bool {
	if t.handOver() {
		return true
	}
	if !t.core.canPropose() {
		return false
	}
	c, what := t.membership.next()
	if what == "" {
		return false
	}
	if !t.Alone() || c.Member.Node != t.cfg.Node {
		t.cfg.Logger.Info(what, "node", c.Member.Node, "addr", c.Member.Addr)
	}
	t.core.proposeChange(c)
	return true
}

// successor is the voter that is best placed to take over the leadership, if any is.
func (t *tenure) successor() (best Member, ok bool) {
	var furthest uint64
	for _, m := range t.Roster().Members {
		p, match := t.Peer(m.Node), t.core.progress(m.RaftID).Match
		b, _ := t.Image().Broker(m.Node)
		if m.Voter && !m.Leaving && !b.Stopping && p.Live() && !p.Status.Stalled && match > furthest && match >= t.health.appliedAgo(closeBehind) {
			best, furthest = m, match
		}
	}
	return best, furthest > 0
}

// HandingOver reports whether this node leads, though it should not and another could.
func (n *Node) HandingOver() bool { return n.tenure.handingOver() }

func (t *tenure) handingOver() bool {
	if !t.core.leads() {
		return false
	}
	b, _ := t.Image().Broker(t.cfg.Node)
	if !t.member().Leaving && (!b.Stopping || b.Incarnation != t.incarnation) && t.disk.ticks < 2*t.timing.Election {
		return false
	}
	_, ok := t.successor()
	return ok
}

// handOver leaves time between its tries, since a transfer holds up proposals.
func (t *tenure) handOver() bool {
	if t.health.ticks < t.handOverAt || !t.handingOver() {
		return false
	}
	to, _ := t.successor()
	t.cfg.Logger.Info("handing over the leadership of the metadata quorum", "to", to.Node)
	t.handOverAt = t.health.ticks + t.timing.Election + 2
	t.core.raft.TransferLeader(to.RaftID)
	return true
}

// A Progress is a member as the leader sees it.
type Progress struct {
	Member
	Match                   uint64
	LastHeard, LastCaughtUp time.Time
}

// Describe needs Leads.
func (n *Node) Describe() (commit uint64, members []Progress) {
	for _, m := range n.Roster().Members {
		p := Progress{Member: m, Match: n.core.progress(m.RaftID).Match, LastCaughtUp: n.tenure.caughtUp[m.RaftID]}
		if m.Node == n.cfg.Node {
			p.LastHeard, p.LastCaughtUp = n.cfg.Loop.Now(), n.cfg.Loop.Now()
		} else if other := n.Peer(m.Node); other != nil {
			p.LastHeard = other.LastHeard
		}
		members = append(members, p)
	}
	return n.core.raft.BasicStatus().GetCommit(), members
}
