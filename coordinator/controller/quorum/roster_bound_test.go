package quorum

import (
	"testing"

	"millrace/coordinator/controller/link"
)

func TestRosterHoldsTheMostMembersAndNoMore(t *testing.T) {
	var r Roster
	for i := range int32(link.MaxMembers + 1) {
		if i > 0 && r.check() != nil {
			t.Fatalf("a list of %d members gives %v", i, r.check())
		}
		r = r.after(change{Member: Member{Node: i, RaftID: uint64(i + 1), Voter: i == 0}}, uint64(i))
	}
	if r.check() == nil {
		t.Errorf("a list of %d members was taken", len(r.Members))
	}
}
