package quorum

import (
	"slices"

	"millrace/coordinator/controller/link"
)

// membership decides a leader's changes to the roster. It proposes nothing itself.
type membership struct {
	*view
	caughtUp   func(Member) bool
	applicants []link.Card
}

// enrol queues an empty node for admission, and reports whether it is new.
func (ms *membership) enrol(card link.Card) bool {
	if slices.ContainsFunc(ms.applicants, func(c link.Card) bool { return c.Node == card.Node }) {
		return false
	}
	ms.applicants = append(ms.applicants, card)
	return true
}

// next returns the most pressing change and a line for the log, which is empty if there is none.
func (ms *membership) next() (_ change, what string) {
	for _, find := range []func() (change, string){ms.move, ms.admission, ms.promotion, ms.removal} {
		if c, what := find(); what != "" && ms.Roster().after(c, 0).check() == nil {
			return c, what
		}
	}
	return change{}, ""
}

// move records the address at which a member has restarted.
func (ms *membership) move() (change, string) {
	for _, m := range ms.Roster().Members {
		card := link.Card{RaftID: ms.self.RaftID, Addr: ms.cfg.Addr}
		if p := ms.Peer(m.Node); p.Linked() {
			card = p.Card
		}
		if card.RaftID == m.RaftID && card.Addr != m.Addr {
			m.Addr = card.Addr
			return change{Member: m}, "a member has a new peer address"
		}
	}
	return change{}, ""
}

// admission makes an empty node a learner, in the place of its former self if it has one.
func (ms *membership) admission() (change, string) {
	for len(ms.applicants) > 0 {
		card := ms.applicants[0]
		if ms.applicants = ms.applicants[1:]; !ms.Roster().lists(card) {
			return change{Member: Member{Node: card.Node, RaftID: card.RaftID, Addr: card.Addr}}, "adding an empty node to the cluster"
		}
	}
	return change{}, ""
}

func (ms *membership) promotion() (change, string) {
	if m, ok := ms.nextVoter(); ok && ms.caughtUp(m) {
		m.Voter = true
		return change{Member: m}, "making a node a voter"
	}
	return change{}, ""
}

// nextVoter picks the learner for a vacancy, from the rack with the fewest voters. It is
// worth a wait, which ends if it lags enough to be fenced. Two voters stop when either
// does, so one takes a second only when there is a third to follow.
func (ms *membership) nextVoter() (best Member, ok bool) {
	r := ms.Roster()
	staying, wanted := r.count(func(m Member) bool { return m.Voter && !m.Leaving }), max(ms.cfg.Settings.Voters, r.Founders)
	if staying >= wanted {
		return best, false
	}
	ready := 0
	for _, m := range r.Members {
		if !ms.promotable(m) {
			continue
		}
		if ms.caughtUp(m) {
			ready++
		}
		if crowding := ms.votersInRack(m) - ms.votersInRack(best); !ok || crowding < 0 || crowding == 0 && !ms.caughtUp(best) {
			best, ok = m, true
		}
	}
	return best, ok && (staying != 1 || min(wanted, 1+ready) >= 3)
}

func (ms *membership) promotable(m Member) bool {
	b, _ := ms.Image().Broker(m.Node)
	p := ms.Peer(m.Node)
	return !m.Voter && !m.Leaving && !b.Fenced && p.Live() && p.Card.Incarnation == b.Incarnation && !p.Status.Stalled
}

func (ms *membership) votersInRack(of Member) int {
	rack := func(m Member) string {
		b, _ := ms.Image().Broker(m.Node)
		return b.Rack
	}
	return ms.Roster().count(func(m Member) bool { return m.Voter && !m.Leaving && rack(m) == rack(of) })
}

// removal drops a member whose broker is gone, once any heir has its place, unless the
// live voters could not go on without it. The leader's turn comes after it hands over.
func (ms *membership) removal() (change, string) {
	if _, heir := ms.nextVoter(); heir {
		return change{}, ""
	}
	for _, m := range ms.Roster().Members {
		if c := (change{Member: m, Remove: true}); m.Leaving && m.Node != ms.cfg.Node && ms.reachesMajorityOf(ms.Roster().after(c, 0)) {
			return c, "removing a node from the cluster"
		}
	}
	return change{}, ""
}
