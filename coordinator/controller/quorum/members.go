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

func (n *Node) promotion() (change, string) {
	if m, ok := n.nextVoter(); ok && n.caughtUp(m) {
		m.Voter = true
		return change{Member: m}, "making a node a voter"
	}
	return change{}, ""
}

// nextVoter picks the learner for a vacancy, from the rack with the fewest voters. It is
// worth a wait, which ends if it lags enough to be fenced. Two voters stop when either
// does, so one takes a second only when there is a third to follow.
func (n *Node) nextVoter() (best Member, ok bool) {
	r := n.Roster()
	staying, wanted := r.count(func(m Member) bool { return m.Voter && !m.Leaving }), max(n.cfg.Settings.Voters, r.Founders)
	if staying >= wanted {
		return best, false
	}
	ready := 0
	for _, m := range r.Members {
		if !n.promotable(m) {
			continue
		}
		if n.caughtUp(m) {
			ready++
		}
		if crowding := n.votersInRack(m) - n.votersInRack(best); !ok || crowding < 0 || crowding == 0 && !n.caughtUp(best) {
			best, ok = m, true
		}
	}
	return best, ok && (staying != 1 || min(wanted, 1+ready) >= 3)
}

func (n *Node) promotable(m Member) bool {
	b, _ := n.Image().Broker(m.Node)
	p := n.Peer(m.Node)
	return !m.Voter && !m.Leaving && !b.Fenced && p.Live() && p.Card.Incarnation == b.Incarnation && !p.Status.Stalled
}

func (n *Node) caughtUp(m Member) bool { return n.progress(m.RaftID).Match >= n.appliedAgo(1) }

func (n *Node) votersInRack(of Member) int {
	rack := func(m Member) string {
		b, _ := n.Image().Broker(m.Node)
		return b.Rack
	}
	return n.Roster().count(func(m Member) bool { return m.Voter && !m.Leaving && rack(m) == rack(of) })
}

// removal drops a member whose broker is gone, once any heir has its place, unless the
// live voters could not go on without it. The leader's turn comes after it hands over.
func (n *Node) removal() (change, string) {
	if _, heir := n.nextVoter(); heir {
		return change{}, ""
	}
	for _, m := range n.Roster().Members {
		if c := (change{Member: m, Remove: true}); m.Leaving && m.Node != n.cfg.Node && n.reachesMajorityOf(n.Roster().after(c, 0)) {
			return c, "removing a node from the cluster"
		}
	}
	return change{}, ""
}
