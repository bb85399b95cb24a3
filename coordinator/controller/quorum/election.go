package quorum

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/netio"
)

// stagger parts the campaigns of voters that have all seen their leader die.
const stagger = 20 * time.Millisecond

// election is a follower's clock. Raft's own is never ticked: it takes its randomness
// from outside netio, runs on during a slow write, and cannot be hurried.
type election struct {
	leader, former int32 // Former is the last that was not Nobody, before this node.
	leaderless     int   // Ticks.

	silence int // Ticks since the leader spoke.
	wait    int // Ticks until the next campaign.
	ballots int // Elections in a row that brought no leader.
	term    uint64
	// yielded says that it has put off its campaign for another's, which it does only
	// once between two of its own.
	yielded bool
	soon    netio.Timer
}

// Leader is the node that this one takes for the leader, or Nobody.
func (n *Node) Leader() int32 {
	if n.Alone() && !n.failed {
		return n.cfg.Node
	}
	if n.raft == nil {
		return Nobody
	}
	id := n.raft.BasicStatus().Lead
	if m, ok := n.Roster().withRaftID(id); ok {
		return m.Node
	}
	if p := n.linkTo(id); p != nil {
		return p.Node
	}
	return Nobody
}

// Leaderless is the ticks for which Leader has been Nobody.
func (n *Node) Leaderless() int { return n.election.leaderless }

// Term is the newest that this node has heard of.
func (n *Node) Term() uint64 {
	if n.raft == nil {
		return 0
	}
	return n.raft.BasicStatus().GetTerm()
}

func (n *Node) is(role raft.StateType) bool {
	return n.raft != nil && n.raft.BasicStatus().RaftState == role
}

// Leads reports whether this node has won its term.
func (n *Node) Leads() bool { return n.is(raft.StateLeader) }

func (n *Node) noteLeader() {
	e, leader := &n.election, n.Leader()
	if !n.Leads() {
		n.tenure = tenure{}
	}
	if leader == e.leader {
		return
	}
	if e.leader != Nobody {
		e.former = e.leader
	}
	if e.leader, e.leaderless = leader, 0; leader != Nobody && !n.Alone() {
		e.ballots = 0
		n.cfg.Logger.Info("the metadata quorum has a leader", "node", leader, "term", n.Term())
	}
}

// putOff draws the wait for an election timeout. It grows while elections fail, since
// the voters' disks may need longer than that.
func (n *Node) putOff() {
	ticks := n.timing.Election << min(max(n.election.ballots-1, 0), 3)
	n.election.wait = ticks + 1 + int(n.random()%uint64(ticks))
}

func (n *Node) tickElection() {
	e := &n.election
	if e.leader == Nobody {
		e.leaderless++
	}
	if e.silence++; e.silence >= n.timing.Election {
		_ = n.raft.ForgetLeader() // That ends its lease. It cannot fail.
	}
	if n.disk.ticks > 0 { // It would make a poor leader, or its vote has yet to leave.
		return
	}
	if e.wait--; e.wait <= 0 {
		n.campaign()
	}
}

// campaign starts with a pre-vote, which disturbs nobody, so it is soon tried again. A
// node that cannot win stays out, or others would yield to it.
func (n *Node) campaign() {
	n.election.wait, n.election.yielded = 1+int(n.random()%2), false
	if self, _ := n.Roster().Member(n.cfg.Node); self.Voter && n.Applied() > 0 && n.ReachesMajority() {
		_ = n.raft.Campaign() // It cannot fail.
		n.poke()
	}
}

// campaignIfOnlyVoter needs no clock, as there is nobody to wait for.
func (n *Node) campaignIfOnlyVoter() bool {
	if self, _ := n.Roster().Member(n.cfg.Node); !self.Voter || n.Roster().Voters() > 1 || n.stopping || !n.is(raft.StateFollower) {
		return false
	}
	n.campaign()
	return n.raft.HasReady()
}

// died ends the lease of a dead leader, and has the voters campaign one after another.
func (n *Node) died(p *link.Peer) {
	n.poke()
	if n.raft == nil || n.Leader() != p.Node {
		return
	}
	_ = n.raft.ForgetLeader()
	ahead := n.Roster().count(func(m Member) bool { return m.Voter && m.Node < n.cfg.Node && m.Node != p.Node })
	n.election.yielded = false
	n.cfg.Loop.After(&n.election.soon, time.Duration(ahead)*stagger+stagger/4)
}

func (n *Node) campaignIfLeaderless() {
	if n.is(raft.StateFollower) && n.Leader() == Nobody && !n.election.yielded && !n.disk.voteInDoubt() && n.disk.ticks == 0 {
		n.campaign()
	}
}

func (n *Node) stepMessage(m *pb.Message) {
	e, kind := &n.election, m.GetType()
	if kind == pb.MsgPreVoteResp && (e.yielded && !m.GetReject() || m.GetTerm() == 0) {
		return
	}
	_ = n.raft.Step(m) // It fails only for an answer from a node that has been removed.
	switch status := n.raft.BasicStatus(); {
	case status.GetTerm() != e.term:
		e.term, e.silence = status.GetTerm(), 0
		e.ballots++
		n.putOff()
	case status.Lead == m.GetFrom() && (kind == pb.MsgApp || kind == pb.MsgHeartbeat || kind == pb.MsgSnap):
		if e.ballots = 0; e.silence > 0 || e.wait <= n.timing.Election {
			n.putOff()
		}
		e.silence, e.yielded = 0, false
	}
	switch kind {
	case pb.MsgPreVote:
		n.advance() // Whether it yields must be known before the next message.
	case pb.MsgAppResp:
		n.noteAcknowledgement(m)
	default:
	}
}

// notePreVotes avoids a split vote: a node that backs another's campaign puts off its
// own. Of two that back each other, the one with the higher Raft id does.
func (n *Node) notePreVotes(responses []*pb.Message) {
	for _, m := range responses {
		backs := m.GetType() == pb.MsgPreVoteResp && !m.GetReject() && m.GetTo() != n.self.RaftID
		if backs && !n.election.yielded && (!n.is(raft.StatePreCandidate) || m.GetTo() < n.self.RaftID) {
			n.election.yielded = true
			n.putOff()
		}
	}
}
