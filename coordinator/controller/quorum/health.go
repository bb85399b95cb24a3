package quorum

import "millrace/coordinator/metadata"

// Unfit says why the leader should fence a broker, or returns "".
func (n *Node) Unfit(b metadata.Broker) string {
	p := n.Peer(b.ID)
	switch {
	case b.ID == n.cfg.Node:
		return ""
	case p == nil || p.Dead:
		return "its process has ended"
	case n.silence(b.ID) >= n.timing.Session:
		return "it is silent, or cannot hear the controller"
	case !p.Linked():
		return ""
	case p.Card.Incarnation != b.Incarnation && p.Age >= n.timing.Election:
		return "it has restarted, and not registered yet"
	case p.Card.Incarnation == b.Incarnation && p.Age > closeBehind && n.tenure.ticks >= n.lagLimit() && p.Status.Applied < n.appliedAgo(n.lagLimit()):
		return "its metadata lags"
	}
	return ""
}

// silence starts with this leader's tenure, as the fault may have been its own. Only
// the former leader's counts in full: the voters have just agreed that it is gone.
func (n *Node) silence(node int32) int {
	if node == n.election.former {
		return n.Peer(node).Silence
	}
	return min(n.Peer(node).Silence, n.tenure.ticks)
}

// Fit reports whether the leader hears the process that registered a broker, and that
// has caught up. A broker may be neither fit nor unfit.
func (n *Node) Fit(b metadata.Broker) bool {
	if b.ID == n.cfg.Node {
		return b.Incarnation == n.incarnation
	}
	p := n.Peer(b.ID)
	return p.Live() && p.Card.Incarnation == b.Incarnation && !p.Status.Stalled && p.Status.Applied >= n.appliedAgo(closeBehind)
}

// Missing lists the members that this node has no working link to.
func (n *Node) Missing() (nodes []int32) {
	for _, m := range n.Roster().Members {
		if !n.reaches(m) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

func (n *Node) reaches(m Member) bool { return m.Node == n.cfg.Node || n.Peer(m.Node).Live() }

// ReachesMajority reports whether this node is in touch with most of the voters.
func (n *Node) ReachesMajority() bool { return n.reachesMajorityOf(n.Roster()) }

func (n *Node) reachesMajorityOf(r Roster) bool {
	return 2*r.count(func(m Member) bool { return m.Voter && n.reaches(m) }) > r.Voters()
}
