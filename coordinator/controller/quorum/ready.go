package quorum

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/raftlog"
)

// advance does all that Raft asks for, but waits for nothing.
func (n *Node) advance() {
	for n.raft != nil {
		switch {
		case n.raft.HasReady():
			n.handle(n.raft.Ready().Messages)
		case n.startWrite():
		case !n.campaignIfOnlyVoter():
			return
		}
	}
}

// handle sends last. The write decides whether the messages must wait, and a member that
// the entries remove must not hear of that before it is durable.
func (n *Node) handle(messages []*pb.Message) {
	for _, m := range messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			n.notePreVotes(m.GetResponses())
			n.disk.add(m)
		case raft.LocalApplyThread:
			n.apply(m.GetEntries())
			n.deliver(m.GetResponses())
		}
	}
	for _, m := range messages {
		switch {
		case n.raft == nil || raft.IsLocalMsgTarget(m.GetTo()):
		case n.disk.voteInDoubt():
			n.disk.next.then = append(n.disk.next.then, m)
		default:
			n.send(m)
		}
	}
}

// deliver passes on messages whose condition has been met.
func (n *Node) deliver(messages []*pb.Message) {
	for _, m := range messages {
		switch {
		case n.raft == nil:
		case m.GetTo() == n.self.RaftID:
			_ = n.raft.Step(m) // It fails only for a node that has been removed.
		default:
			n.send(m)
		}
	}
}

func (n *Node) apply(entries []*pb.Entry) {
	for _, entry := range entries {
		before := n.applied.roster
		if err := n.applied.apply(entry); err != nil {
			n.failStorage(raftlog.Unreadable(err))
		} else if n.applied.roster.Edition != before.Edition {
			n.reconfigure(before)
			n.followRoster(before)
		}
		if n.raft == nil {
			return
		}
	}
}

// reconfigure tells Raft how the roster has changed.
func (n *Node) reconfigure(before Roster) {
	now := n.Roster()
	tell := func(kind pb.ConfChangeType, m Member) {
		n.raft.ApplyConfChange(&pb.ConfChange{Type: &kind, NodeId: &m.RaftID})
	}
	for _, m := range now.Members {
		switch old, ok := before.withRaftID(m.RaftID); {
		case ok && old.Voter == m.Voter:
		case m.Voter:
			tell(pb.ConfChangeAddNode, m)
		default:
			tell(pb.ConfChangeAddLearnerNode, m)
		}
	}
	for _, m := range before.Members {
		if _, ok := now.withRaftID(m.RaftID); !ok {
			tell(pb.ConfChangeRemoveNode, m)
		}
	}
}

// followRoster keeps links to the members, and to no former one. That one then calls,
// and is told why.
func (n *Node) followRoster(before Roster) {
	now := n.Roster()
	if card := n.card(); !now.lists(card) {
		n.expelled(now.absence(card))
		return
	}
	for _, m := range slices.Concat(before.Members, now.Members) {
		if listed, _ := now.Member(m.Node); m.Node != n.cfg.Node {
			n.mesh.List(m.Node, listed.Addr)
		}
	}
	for _, p := range n.mesh.Peers() {
		if !now.lists(p.Card) && now.Edition.After(p.Card.Roster) {
			p.Drop()
		}
	}
}
