package quorum

import (
	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/wire"
)

// judge answers another node's card.
func (n *Node) judge(card link.Card) link.Reply {
	r := n.Roster()
	switch {
	case n.self.RaftID == 0 || n.seeker.entering || n.stopping:
		return link.Replyf(link.Later, "node %d is starting or stopping", n.cfg.Node)
	case !validRaftID(card.RaftID) || card.Addr == "" || len(card.Addr) > maxAddr || card.Node == n.cfg.Node:
		return link.Replyf(link.Refused, "node %d gave no usable id or peer address", card.Node)
	case n.self.Cluster == "":
		return link.Reply{Verdict: link.Empty}
	case card.Cluster != n.self.Cluster && card.Cluster != "":
		return link.Replyf(link.Refused, "node %d belongs to cluster %s, not to cluster %.64q", n.cfg.Node, n.self.Cluster, card.Cluster)
	case card.Roster == link.Edition{}:
		return n.judgeEmpty(card)
	case card.Roster.Recoveries > r.Edition.Recoveries:
		return link.Replyf(link.Later, "node %d is from before the cluster's recovery", n.cfg.Node)
	case r.lists(card) && card.Roster.Recoveries == r.Edition.Recoveries, card.Roster.After(r.Edition):
		return link.Reply{Verdict: link.Linked}
	case n.disk.rosterInDoubt():
		return link.Replyf(link.Later, "node %d is storing a new list of members", n.cfg.Node)
	}
	// It was a member at its own edition, and is none at a later one.
	return link.Reply{Verdict: link.Expelled, Text: r.absence(card)}
}

const maxAddr = 512

// judgeEmpty answers a node that wants to found or join a cluster.
func (n *Node) judgeEmpty(card link.Card) link.Reply {
	r, old := n.Roster(), n.Peer(card.Node)
	if r.lists(card) {
		return link.Reply{Verdict: link.Admitted, Text: string(wire.Encode(r))}
	}
	if contest := old.Contest(card); contest.Verdict != 0 {
		return contest
	}
	_, replaces := r.Member(card.Node)
	switch leader := n.Peer(n.Leader()); {
	case leader.Live() && leader.Node != card.Node:
		return link.Reply{Verdict: link.Redirect, Text: leader.Card.Addr}
	case n.Leader() != n.cfg.Node:
		return link.Replyf(link.Later, "the cluster of node %d has no quorum", n.cfg.Node)
	case replaces && !old.Dead && n.Health().silence(card.Node) < n.timing.Session:
		return link.Replyf(link.Later, "the former node %d may still be alive", card.Node)
	case !replaces && len(r.Members)+len(n.tenure.membership.applicants) >= link.MaxMembers:
		return link.Replyf(link.Refused, "a cluster may have %d nodes", link.MaxMembers)
	}
	if n.CanPropose(); n.Leads() && n.tenure.membership.enrol(card) {
		n.poke()
	}
	return link.Replyf(link.Later, "node %d is asking the voters to add this node", n.cfg.Node)
}
