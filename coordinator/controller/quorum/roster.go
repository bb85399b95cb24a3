package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/controller/wire"
)

// A Member is a node that holds the metadata log.
type Member struct {
	Node int32
	// RaftID is made with the node's log, so a wiped node is another member.
	RaftID uint64
	Addr   string
	Voter  bool
	// Leaving is set when its broker is unregistered. The leader then removes it.
	Leaving bool
}

// A Roster is the replicated list of members. It never changes in place.
type Roster struct {
	Edition  link.Edition
	Founders int
	Members  []Member // One for each node id, in that order.
}

// Member returns the member with a node id.
func (r Roster) Member(node int32) (Member, bool) {
	return r.find(func(m Member) bool { return m.Node == node })
}

func (r Roster) withRaftID(id uint64) (Member, bool) {
	return r.find(func(m Member) bool { return m.RaftID == id })
}

func (r Roster) find(match func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(r.Members, match); i >= 0 {
		return r.Members[i], true
	}
	return Member{}, false
}

func (r Roster) lists(card link.Card) bool {
	m, ok := r.Member(card.Node)
	return ok && m.RaftID == card.RaftID
}

func (r Roster) count(match func(Member) bool) (n int) {
	for _, m := range r.Members {
		if match(m) {
			n++
		}
	}
	return n
}

// Voters is the number of members that vote.
func (r Roster) Voters() int { return r.count(func(m Member) bool { return m.Voter }) }

// A change puts a member in the place of any with its node id, or removes it. So it
// adds or takes at most one voter, and Raft needs no joint configuration.
type change struct {
	Member Member
	Remove bool
}

func (r Roster) after(c change, index uint64) Roster {
	r.Members = slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.Node == c.Member.Node })
	if !c.Remove {
		r.Members = append(r.Members, c.Member)
		slices.SortFunc(r.Members, func(a, b Member) int { return cmp.Compare(a.Node, b.Node) })
	}
	r.Edition.Index = index
	return r
}

// check tests all that Raft assumes of a configuration.
func (r Roster) check() error {
	if r.Voters() == 0 || len(r.Members) > link.MaxMembers {
		return fmt.Errorf("a list of %d members with %d voters", len(r.Members), r.Voters())
	}
	for i, m := range r.Members {
		if first, _ := r.withRaftID(m.RaftID); first != m || !validRaftID(m.RaftID) || m.Node < 0 || i > 0 && m.Node <= r.Members[i-1].Node {
			return errors.New("a list of members with a bad or repeated id")
		}
	}
	return nil
}

// Raft reserves zero and the highest ids.
func validRaftID(id uint64) bool { return id != 0 && id < 1<<63 }

func (r Roster) confState() *pb.ConfState {
	state := new(pb.ConfState)
	for _, m := range r.Members {
		if m.Voter {
			state.Voters = append(state.Voters, m.RaftID)
		} else {
			state.Learners = append(state.Learners, m.RaftID)
		}
	}
	return pb.EnsureConfState(state)
}

func decodeRoster(data []byte) (r Roster, rest []byte, err error) {
	if r, rest, err = wire.Cut[Roster](data); err == nil {
		err = r.check()
	}
	return r, rest, err
}

// absence tells a node why a newer roster than its own does not list it.
func (r Roster) absence(card link.Card) string {
	const advice = "To add it again, empty its data directories and start it with --join"
	switch m, taken := r.Member(card.Node); {
	case r.Edition.Recoveries > card.Roster.Recoveries:
		return "the cluster was recovered without it, so its data is out of date. " + advice
	case taken:
		return fmt.Sprintf("an empty node at %s has taken over node id %d. To take it back with this node's partitions, "+
			"stop that node, move this one's %s aside, and start it with --join", m.Addr, m.Node, raftlog.Name)
	}
	return "it was decommissioned. " + advice
}
