package quorum

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"millrace/coordinator/controller/link"
)

// tenure is what a leader knows only while it leads.
type tenure struct {
	ticks int
	// history is this node's applied index at each recent tick, the newest last.
	history  []uint64
	caughtUp map[uint64]time.Time // By Raft id.
	// snapshotWait is the ticks since a snapshot has left, by the recipient's Raft id.
	snapshotWait map[uint64]int
	applicants   []link.Card
	// handOverAt is the tick before which no other transfer is tried.
	handOverAt int
}

// lagLimit is how many ticks a node's image may trail the leader's.
func (n *Node) lagLimit() int { return 2 * n.timing.Session }

// closeBehind is the ticks within which a node counts as caught up. Its news is up to
// a tick old.
const closeBehind = 3

func (n *Node) tickTenure() {
	t := &n.tenure
	if t.ticks++; t.caughtUp == nil {
		t.caughtUp, t.snapshotWait = map[uint64]time.Time{}, map[uint64]int{}
	}
	t.history = append(t.history[max(0, len(t.history)-n.lagLimit()+1):], n.Applied())
	n.election.wait, n.election.silence = 2, 0
	for _, m := range n.Roster().Members {
		p, progress := n.Peer(m.Node), n.progress(m.RaftID)
		if p.Live() && progress.Match >= n.appliedAgo(2) {
			t.caughtUp[m.RaftID] = p.LastHeard
		}
		if progress.State != tracker.StateSnapshot || p.Busy() || p.Linked() && p.Status.Stalled {
			delete(t.snapshotWait, m.RaftID)
		} else if t.snapshotWait[m.RaftID]++; t.snapshotWait[m.RaftID] > n.timing.Session {
			n.raft.ReportSnapshot(m.RaftID, raft.SnapshotFailure)
		}
	}
}

// appliedAgo goes back as far as it can, up to some ticks.
func (n *Node) appliedAgo(ticks int) uint64 {
	if h := n.tenure.history; len(h) > 0 {
		return h[max(0, len(h)-ticks)]
	}
	return n.Applied()
}

func (n *Node) progress(raftID uint64) (found tracker.Progress) {
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id == raftID {
			found = p
		}
	})
	return found
}

// noteAcknowledgement ends the wait for a snapshot that has arrived. Raft sees that by
// itself only if it still has the entries that follow.
func (n *Node) noteAcknowledgement(m *pb.Message) {
	if p := n.progress(m.GetFrom()); p.State == tracker.StateSnapshot && p.Match >= p.PendingSnapshot {
		n.raft.ReportSnapshot(m.GetFrom(), raft.SnapshotFinish)
	}
}

// CanPropose reports whether this node leads and has applied all of its log, so that
// the next entry will meet exactly the present image. Asking has a lone node whose
// disk was full try it again.
func (n *Node) CanPropose() bool {
	if n.raft == nil && n.Alone() && !n.stopping {
		n.startRaft()
	}
	if n.stopping || !n.Leads() {
		return false
	}
	s := n.raft.BasicStatus()
	return s.LeadTransferee == raft.None && n.applied.at.Term == s.GetTerm() && (n.proposed.Term != s.GetTerm() || n.Applied() >= n.proposed.Index)
}

// Propose offers an entry of records. It needs CanPropose.
func (n *Node) Propose(data []byte) Position { return n.noteProposal(n.raft.Propose(data)) }

func (n *Node) noteProposal(err error) Position {
	if err != nil {
		panic("quorum: a leader that could propose did not: " + err.Error())
	}
	n.proposed = Position{n.applied.at.Term, n.Applied() + 1}
	n.poke()
	return n.proposed
}

// A Fate is what has become of a proposal.
type Fate uint8

// A Lost proposal will never take effect. Of an Unknown one this node cannot find out.
const (
	Pending Fate = iota
	Committed
	Lost
	Unknown
)

// Fate tells what has become of the entry that this node proposed at a position. It
// may be Committed by others before it is durable, and so applied, here.
func (n *Node) Fate(at Position) Fate {
	if n.raft != nil {
		if s := n.raft.BasicStatus(); s.GetTerm() == at.Term && s.GetCommit() >= at.Index {
			return Committed
		}
	}
	switch term, err := n.storage.Term(at.Index); {
	case n.Applied() < at.Index && n.applied.at.Term <= at.Term:
		return Pending
	case n.Applied() < at.Index:
		return Lost
	case err != nil:
		return Unknown
	case term == at.Term:
		return Committed
	}
	return Lost
}

// successor is the voter that is best placed to take over the leadership, if any is.
func (n *Node) successor() (best Member, ok bool) {
	var furthest uint64
	for _, m := range n.Roster().Members {
		p, match := n.Peer(m.Node), n.progress(m.RaftID).Match
		b, _ := n.Image().Broker(m.Node)
		if m.Voter && !m.Leaving && !b.Stopping && p.Live() && !p.Status.Stalled && match > furthest && match >= n.appliedAgo(closeBehind) {
			best, furthest = m, match
		}
	}
	return best, furthest > 0
}

// HandingOver reports whether this node leads, though it should not and another could.
func (n *Node) HandingOver() bool {
	if !n.Leads() {
		return false
	}
	self, _ := n.Roster().Member(n.cfg.Node)
	b, _ := n.Image().Broker(n.cfg.Node)
	if !self.Leaving && (!b.Stopping || b.Incarnation != n.incarnation) && n.disk.ticks < 2*n.timing.Election {
		return false
	}
	_, ok := n.successor()
	return ok
}

// handOver leaves time between its tries, since a transfer holds up proposals.
func (n *Node) handOver() bool {
	if n.tenure.ticks < n.tenure.handOverAt || !n.HandingOver() {
		return false
	}
	to, _ := n.successor()
	n.cfg.Logger.Info("handing over the leadership of the metadata quorum", "to", to.Node)
	n.tenure.handOverAt = n.tenure.ticks + n.timing.Election + 2
	n.raft.TransferLeader(to.RaftID)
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
		p := Progress{Member: m, Match: n.progress(m.RaftID).Match, LastCaughtUp: n.tenure.caughtUp[m.RaftID]}
		if m.Node == n.cfg.Node {
			p.LastHeard, p.LastCaughtUp = n.cfg.Loop.Now(), n.cfg.Loop.Now()
		} else if peer := n.Peer(m.Node); peer != nil {
			p.LastHeard = peer.LastHeard
		}
		members = append(members, p)
	}
	return n.raft.BasicStatus().GetCommit(), members
}
