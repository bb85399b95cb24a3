package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func holding(owned ...part) joinOption { return carrying(subscriptionPayload([]string{"a"}, owned)) }

func TestALiveGroupMovesToTheConsumerProtocolAndBack(t *testing.T) {
	r := newRig(t)
	old := r.form(nil)[0]
	r.want("commit", r.commit(part{"a", 0}, 5, by(old, 1)), nil)

	r.granted(r.beat("new", 0), 2, 0)
	r.restart()
	r.wantGroups("consumer Reconciling")
	r.want("the classic member's heartbeat", r.heartbeat(old, 1), kerr.RebalanceInProgress)
	r.equal("generation while it must revoke", r.join(old, holding(parts("a", 0, 1, 2, 3)...)).get().Generation, int32(1))
	kept := r.assignedIn(r.sync(old, 1, nil).get().MemberAssignment)
	r.granted(r.beat("new", 2), 2, 0)
	r.equal("generation once it has", r.join(old, holding(kept...)).get().Generation, int32(2))
	r.want("sync", r.sync(old, 2, nil).get().ErrorCode, nil)
	r.equal("partitions", sorted(kept, r.granted(r.beat("new", 2), 2, 2)), parts("a", 0, 1, 2, 3))
	r.wantGroups("consumer Stable")
	r.want("a classic heartbeat from the new member", r.heartbeat("new", 2), kerr.UnknownMemberID)
	r.want("a joiner with no protocol in common", r.join("", offering("sticky")).get().ErrorCode, kerr.InconsistentGroupProtocol)

	r.beat("new", epochLeave)
	r.restart() // The rebalance that hands out the leaver's partitions must not be forgotten.
	r.wantGroups("classic PreparingRebalance")
	resp := r.join(old).get()
	r.equal("generation and leader", []any{resp.Generation, resp.LeaderID}, []any{int32(3), old})
	r.wantOffsets(map[part]int64{{"a", 0}: 5})
}

func TestAStaticMemberChangesProtocolWithoutARebalance(t *testing.T) {
	r := newRig(t)
	ids := r.form([]joinOption{static("i")}, nil)
	r.equal("partitions", r.granted(r.beat("new", 0, instance("i")), 1, 2), parts("a", 0, 1))
	r.wantGroups("consumer Stable")

	back := r.join("", static("i")).get()
	r.wantGroups("classic Stable")
	r.equal("partitions", r.assignedIn(r.sync(back.MemberID, back.Generation, nil).get().MemberAssignment), parts("a", 0, 1))
	r.want("the other member", r.heartbeat(ids[1], 1), nil)
}

func TestAnUpgradeInMidRebalanceStillAssignsEverything(t *testing.T) {
	r := newRig(t)
	parked := r.join("", static("i"))
	r.granted(r.beat("new", 0, instance("i")), 1, 4)
	r.want("the parked join", parked.get().ErrorCode, kerr.RebalanceInProgress)
}

func TestAnUpgradeWaitsForWhatACooperativeMemberStillClaims(t *testing.T) {
	r := newRig(t)
	id := r.form(nil)[0]
	r.join(id, holding(parts("a", 0, 1, 2, 3)...))
	r.sync(id, 2, map[string][]byte{id: assignmentPayload(parts("a", 0))})
	r.granted(r.beat("new", 0), 3, 0)
	r.join(id, holding(part{"a", 0}))
	r.granted(r.beat("new", 3), 3, 2)
}

func TestARefusedUpgradeLeavesTheGroupClassic(t *testing.T) {
	for name, test := range map[string]struct {
		adjust func(*rig)
		member joinOption
		want   *kerr.Error
	}{
		"the policy":     {func(r *rig) { r.c.limits.MigrationPolicy = "downgrade" }, holding(), kerr.GroupIDNotFound},
		"not consumers":  {func(*rig) {}, func(q *kmsg.JoinGroupRequest) { q.ProtocolType = "connect" }, kerr.GroupIDNotFound},
		"opaque payload": {func(*rig) {}, carrying([]byte{1}), kerr.GroupIDNotFound},
		"full":           {func(r *rig) { r.c.limits.ConsumerMaxSize = 1 }, holding(), kerr.GroupMaxSizeReached},
		"too large":      {func(r *rig) { r.maxBatch = 100 }, holding(), kerr.UnknownServerError},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			id := r.form([]joinOption{test.member})[0]
			test.adjust(r)
			r.unchanged(func() { r.want("join", r.beat("new", 0).ErrorCode, test.want) })
			r.want("the member's heartbeat", r.heartbeat(id, 1), nil)
		})
	}
}

func TestClassicMembersLeftInAConsumerGroupTakeOverItsPartitions(t *testing.T) {
	r := newRig(t, func(r *rig) { r.limits.MigrationPolicy = "upgrade" })
	id := r.form(nil)[0]
	r.beat("new", 0)
	r.sync(id, r.join(id).get().Generation, nil)
	r.beat("new", epochLeave)
	r.want("heartbeat", r.heartbeat(id, 2), kerr.RebalanceInProgress)
	r.equal("partitions", len(r.assignedIn(r.sync(id, r.join(id).get().Generation, nil).get().MemberAssignment)), 4)
	r.wantGroups("consumer Stable")
}

func TestAClassicMemberThatDoesNotJoinWhenAskedIsRemoved(t *testing.T) {
	r := newRig(t)
	id := r.form(nil)[0]
	r.beat("new", 0)
	r.stay(rebalanceTimeout, 1, id)
	r.want("heartbeat", r.heartbeat(id, 1), kerr.UnknownMemberID)
	r.granted(r.beat("new", 2), 3, 4)
}

func TestAnEmptyGroupTakesEitherProtocolWhateverThePolicy(t *testing.T) {
	r := newRig(t, func(r *rig) { r.limits.MigrationPolicy = "disabled" })
	r.commit(part{"a", 0}, 5)
	r.granted(r.beat("new", 0), 2, 4)
	r.want("a classic member of a live consumer group", r.join("").get().ErrorCode, kerr.InconsistentGroupProtocol)
	r.beat("new", epochLeave)
	r.form(nil)
	r.wantGroups("classic Stable")
	r.wantOffsets(map[part]int64{{"a", 0}: 5})
}

func TestAJoinThatComesToNothingDoesNotHastenExpiry(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.SessionTimeout = 2 * retention })
	epoch := r.beat("m", 0).MemberEpoch
	r.want("the commit", r.commit(a0, 7, by("m", epoch)), nil)
	r.pass(retention + retentionCheck)
	r.beat("m", -1)
	r.takeID()
	r.pass(2 * retentionCheck)
	r.wantOffsets(map[part]int64{a0: 7})
	r.pass(retention)
	r.wantGroups()
}

func TestAnUpgradeBeforeTheFirstGenerationGivesAnEpoch(t *testing.T) {
	r := newRig(t)
	r.join(r.takeID(), carrying(subscriptionPayload([]string{"later"}, nil))).wantParked()
	if resp := r.beat("m", 0, subscribing(), matching("none")); resp.ErrorCode != 0 || resp.MemberEpoch < 1 {
		t.Fatalf("error %d, epoch %d", resp.ErrorCode, resp.MemberEpoch)
	}
}
