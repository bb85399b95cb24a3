package quorum

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/raftlog"
)

// advance does all that Raft asks for, but waits for nothing.
func (n *Node) advance() {
	for n.core.running() {
		switch {
		case n.core.raft.HasReady():
			n.handle(n.core.raft.Ready().Messages)
		case n.disk.startWrite():
		case !n.election.campaignIfOnlyVoter():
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
			n.election.notePreVotes(m.GetResponses())
			n.disk.add(m)
		case raft.LocalApplyThread:
			n.apply(m.GetEntries())
			n.core.deliver(m.GetResponses())
		}
	}
	for _, m := range messages {
		switch {
		case !n.core.running() || raft.IsLocalMsgTarget(m.GetTo()):
		case n.disk.voteInDoubt():
			n.disk.hold(m)
		default:
			n.core.send(m)
		}
	}
}

func (n *Node) apply(entries []*pb.Entry) {
	for _, entry := range entries {
		before := n.applied.roster
		if err := n.applied.apply(entry); err != nil {
			n.disk.failOn(raftlog.Unreadable(err))
		} else if n.applied.roster.Edition != before.Edition {
			n.core.reconfigure(before)
			n.followRoster(before)
		}
		if !n.core.running() {
			return
		}
	}
}

func (n *Node) stored(then []*pb.Message) { n.core.deliver(then) }

func (n *Node) restored(s state) {
	before := n.Roster()
	n.applied = s
	n.followRoster(before)
}

// abandoned drops the Raft node that believes in the write, and says that it failed.
func (n *Node) abandoned() {
	n.dropRaft()
	n.cfg.Full()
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
