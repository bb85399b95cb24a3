package quorum

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/wire"
)

// keepMembers is the leader's care of the roster, one change at a time. It reports
// whether it has given Raft something to do.
func (n *Node) keepMembers() bool {
	if n.handOver() {
		return true
	}
	if !n.CanPropose() {
		return false
	}
	for _, next := range []func() (change, string){n.move, n.admission, n.promotion, n.removal} {
		if c, what := next(); what != "" && n.Roster().after(c, 0).check() == nil {
			if len(n.Roster().Members) > 1 || c.Member.Node != n.cfg.Node {
				n.cfg.Logger.Info(what, "node", c.Member.Node, "addr", c.Member.Addr)
			}
			n.noteProposal(n.raft.ProposeConfChange(&pb.ConfChange{Context: wire.Encode(c)}))
			return true
		}
	}
	return false
}

// admission makes an empty node a learner, in the place of its former self if it has one.
func (n *Node) admission() (change, string) {
	for t := &n.tenure; len(t.applicants) > 0; {
		card := t.applicants[0]
		if t.applicants = t.applicants[1:]; !n.Roster().lists(card) {
			return change{Member: Member{Node: card.Node, RaftID: card.RaftID, Addr: card.Addr}}, "adding an empty node to the cluster"
		}
	}
	return change{}, ""
}

// move records the address at which a member has restarted.
func (n *Node) move() (change, string) {
	for _, m := range n.Roster().Members {
		card := n.card()
		if p := n.Peer(m.Node); p.Linked() {
			card = p.Card
		}
		if card.RaftID == m.RaftID && card.Addr != m.Addr {
			m.Addr = card.Addr
			return change{Member: m}, "a member has a new peer address"
		}
	}
	return change{}, ""
}

// promotion fills a vacancy among the voters. Two voters stop when either does, so one
// takes a second only when there is a third to follow.
func (n *Node) promotion() (change, string) {
	r := n.Roster()
	staying, wanted := r.count(func(m Member) bool { return m.Voter && !m.Leaving }), max(n.cfg.Settings.Voters, r.Founders)
	if staying >= wanted {
		return change{}, ""
	}
	var ready []Member
	for _, m := range r.Members {
		if b, ok := n.Image().Broker(m.Node); ok && !m.Voter && !m.Leaving && !b.Stopping && n.promotable(m, b.Incarnation) {
			ready = append(ready, m)
		}
	}
	if len(ready) == 0 || staying == 1 && min(wanted, 1+len(ready)) < 3 {
		return change{}, ""
	}
	best := ready[0]
	for _, m := range ready {
		if n.votersInRack(m) < n.votersInRack(best) {
			best = m
		}
	}
	best.Voter = true
	return change{Member: best}, "making a node a voter"
}

func (n *Node) promotable(m Member, incarnation uint64) bool {
	p := n.Peer(m.Node)
	return p.Live() && p.Card.Incarnation == incarnation && !p.Status.Stalled && n.progress(m.RaftID).Match >= n.appliedAgo(1)
}

func (n *Node) votersInRack(of Member) int {
	rack := func(m Member) string {
		b, _ := n.Image().Broker(m.Node)
		return b.Rack
	}
	return n.Roster().count(func(m Member) bool { return m.Voter && !m.Leaving && rack(m) == rack(of) })
}

// removal drops a member whose broker is gone, unless the voters that are live could not
// go on without it. The leader's turn comes once it has handed over.
func (n *Node) removal() (change, string) {
	for _, m := range n.Roster().Members {
		if c := (change{Member: m, Remove: true}); m.Leaving && m.Node != n.cfg.Node && n.reachesMajorityOf(n.Roster().after(c, 0)) {
			return c, "removing a node from the cluster"
		}
	}
	return change{}, ""
}
