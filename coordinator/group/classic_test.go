package group

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// stay passes time while some members keep sending heartbeats.
func (r *rig) stay(d time.Duration, generation int32, ids ...string) {
	for ; d > 0; d -= time.Second {
		for _, id := range ids {
			r.heartbeat(id, generation)
		}
		r.pass(time.Second)
	}
}

func TestMembersThatStartTogetherRebalanceOnce(t *testing.T) {
	r := newRig(t)
	first := r.join(r.takeID())
	r.pass(initialWait - time.Second)
	second := r.join(r.takeID())
	r.pass(initialWait)
	first.wantParked()
	r.wantGroups("classic PreparingRebalance")
	r.pass(time.Second)

	leader, follower := first.get(), second.get()
	r.equal("leader", follower.LeaderID, leader.MemberID)
	r.equal("members that each is told of", []int{len(leader.Members), len(follower.Members)}, []int{2, 0})
	r.equal("the follower's metadata", leader.Members[1].ProtocolMetadata, subscriptionPayload([]string{"a"}, nil))

	waiting := r.sync(follower.MemberID, 1, nil)
	waiting.wantParked()
	r.sync(leader.MemberID, 1, map[string][]byte{follower.MemberID: []byte("yours"), "stranger": []byte("ignored")})
	r.equal("assignment", string(waiting.get().MemberAssignment), "yours")
	described := r.describe(6)
	r.equal("description", []string{described.State, described.Protocol, string(described.Members[1].MemberAssignment)}, []string{"Stable", "range", "yours"})
}

func TestBadJoinsAreRefused(t *testing.T) {
	r := newRig(t)
	r.form(nil)
	for name, test := range map[string]struct {
		change joinOption
		want   *kerr.Error
	}{
		"no group id":        {func(q *kmsg.JoinGroupRequest) { q.Group = "" }, kerr.InvalidGroupID},
		"endless group id":   {func(q *kmsg.JoinGroupRequest) { q.Group = strings.Repeat("g", 1<<15) }, kerr.InvalidGroupID},
		"short session":      {func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":       {func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 1_800_001 }, kerr.InvalidSessionTimeout},
		"unknown member":     {func(q *kmsg.JoinGroupRequest) { q.MemberID = "x" }, kerr.UnknownMemberID},
		"member of no group": {func(q *kmsg.JoinGroupRequest) { q.Group, q.MemberID = "other", "x" }, kerr.UnknownMemberID},
		"another type":       {func(q *kmsg.JoinGroupRequest) { q.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"another protocol":   {offering("sticky"), kerr.InconsistentGroupProtocol},
		"no protocol":        {offering(), kerr.InconsistentGroupProtocol},
		"endless protocols":  {offering(make([]string, maxProtocols+1)...), kerr.InvalidRequest},
		"endless metadata":   {carrying(make([]byte, maxMemberBytes+1)), kerr.InvalidRequest},
	} {
		r.unchanged(func() { r.want(name, r.join("", test.change).get().ErrorCode, test.want) })
	}
	r.wantGroups("classic Stable")
	r.equal("a refusal's protocol before version 7", r.join("x", joinVersion(6)).get().Protocol, new(""))
	r.equal("a refusal's protocol from version 7", r.join("x", joinVersion(7)).get().Protocol, (*string)(nil))
}

func TestStaleAndUnknownMembersAreRefused(t *testing.T) {
	r := newRig(t)
	r.want("heartbeat to no group", r.heartbeat("x", 1), kerr.UnknownMemberID)
	r.want("sync with no group", r.sync("x", 1, nil).get().ErrorCode, kerr.UnknownMemberID)
	r.want("leaving no group", r.leave("x"), kerr.UnknownMemberID)
	id := r.form(nil)[0]
	r.want("a stranger's heartbeat", r.heartbeat("x", 1), kerr.UnknownMemberID)
	r.want("a stale heartbeat", r.heartbeat(id, 0), kerr.IllegalGeneration)
	r.want("a sync from the future", r.sync(id, 2, nil).get().ErrorCode, kerr.IllegalGeneration)
	for protocol, want := range map[*string]*kerr.Error{new("range"): nil, new("sticky"): kerr.InconsistentGroupProtocol, nil: kerr.InconsistentGroupProtocol} {
		req := &kmsg.SyncGroupRequest{Version: 5, Group: groupID, MemberID: id, Generation: 1, ProtocolType: new("consumer"), Protocol: protocol}
		resp := ask(r, func(done func(*kmsg.SyncGroupResponse)) { r.c.Sync(req, done) }).get()
		r.want("a sync for protocol "+givenOr(protocol, "null"), resp.ErrorCode, want)
	}
}

func TestRemovingAMemberEndsTheWaitForIt(t *testing.T) {
	for name, vanish := range map[string]func(r *rig, id string){
		"it leaves":        func(r *rig, id string) { r.want("leave", r.leave(id), nil) },
		"its session ends": func(r *rig, _ string) { r.pass(sessionTimeout) },
		"it never joins":   func(r *rig, id string) { r.stay(rebalanceTimeout, 1, id) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ids := r.form(nil, nil)
			newcomer := r.join(r.takeID())
			r.want("heartbeat in a rebalance", r.heartbeat(ids[1], 1), kerr.RebalanceInProgress)
			follower := r.join(ids[1])
			follower.wantParked()

			vanish(r, ids[0])
			r.equal("generation", newcomer.get().Generation, int32(2))
			r.equal("members that the new leader is told of", len(follower.get().Members), 2)
			r.want("the old leader's heartbeat", r.heartbeat(ids[0], 1), kerr.UnknownMemberID)
		})
	}
}

func TestAMemberThatTookAnIDAndVanishedExpires(t *testing.T) {
	r := newRig(t)
	leader := r.form(nil)[0]
	vanished := r.takeID()
	join := r.join(leader)
	r.pass(sessionTimeout - time.Millisecond)
	join.wantParked()
	r.pass(time.Millisecond)
	r.equal("members", len(join.get().Members), 1)
	r.want("a late join", r.join(vanished).get().ErrorCode, kerr.UnknownMemberID)
}

func TestALeaderThatNeverSyncsIsRemoved(t *testing.T) {
	r := newRig(t)
	leader, follower := r.join("", joinVersion(3)), r.join("", joinVersion(3))
	r.pass(2 * initialWait)
	sync := r.sync(follower.get().MemberID, 1, nil)
	r.stay(rebalanceTimeout, 1, leader.get().MemberID)
	r.want("the follower's sync", sync.get().ErrorCode, kerr.RebalanceInProgress)
	r.equal("leader", r.join(follower.get().MemberID).get().LeaderID, follower.get().MemberID)
}

func TestOnlyALeaderOrAChangeRestartsAStableGroup(t *testing.T) {
	r := newRig(t)
	ids := r.form(nil, nil)
	r.equal("generation for a follower that repeats itself", r.join(ids[1]).get().Generation, int32(1))
	r.wantGroups("classic Stable")
	first := r.join(ids[1], carrying([]byte("changed")))
	r.wantGroups("classic PreparingRebalance")
	r.equal("the assignment shown meanwhile", r.assignedIn(r.describe(5).Members[1].MemberAssignment), parts("a", 2, 3))
	second := r.join(ids[1], carrying([]byte("again")))
	r.want("a join that was sent again", first.get().ErrorCode, kerr.RebalanceInProgress)
	r.equal("metadata", string(r.join(ids[0]).get().Members[1].ProtocolMetadata), "again")
	r.equal("generation", second.get().Generation, int32(2))
}

func TestAJoinOrSyncThatIsAnsweredAtOnceRenewsTheSession(t *testing.T) {
	r := newRig(t)
	ids := r.form(nil, nil)
	r.stay(sessionTimeout-time.Second, 1, ids[0])
	r.want("join", r.join(ids[1]).get().ErrorCode, nil)
	r.stay(sessionTimeout-time.Second, 1, ids[0])
	r.want("sync", r.sync(ids[1], 1, nil).get().ErrorCode, nil)
	r.stay(sessionTimeout-time.Second, 1, ids[0])
	r.want("heartbeat", r.heartbeat(ids[1], 1), nil)
}

func TestTheMajorityPicksAProtocolThatAllOffer(t *testing.T) {
	r := newRig(t)
	r.form([]joinOption{offering("x", "y", "z")}, []joinOption{offering("w", "y", "x")}, []joinOption{offering("z", "y", "x")})
	r.equal("protocol", r.describe(5).Protocol, "y")
}

func TestAStaticMemberRestartsWithoutARebalance(t *testing.T) {
	r := newRig(t)
	ids := r.form([]joinOption{static("one")}, nil)

	resp := r.join("", static("one")).get()
	r.equal("generation, leader and SkipAssignment", []any{resp.Generation, resp.LeaderID, resp.SkipAssignment}, []any{int32(1), resp.MemberID, true})
	r.equal("assignment", r.assignedIn(r.sync(resp.MemberID, 1, nil).get().MemberAssignment), parts("a", 0, 1))
	r.want("its old self", r.heartbeatAs(ids[0], new("one"), 1), kerr.FencedInstanceID)
	r.want("the other member", r.heartbeat(ids[1], 1), nil)

	r.restart()
	old := r.join("", static("one"), joinVersion(8)).get()
	r.equal("the leader that an old client is told of", old.LeaderID, resp.MemberID)
	r.wantGroups("classic Stable")

	r.busy = func() bool { return true }
	r.unchanged(func() { r.want("join", r.join("", static("one")).get().ErrorCode, kerr.CoordinatorNotAvailable) })
	r.want("the member that was not replaced", r.heartbeatAs(old.MemberID, new("one"), 1), nil)
}

func TestAStaticMemberOutlastsARebalanceButNotItsSession(t *testing.T) {
	r := newRig(t)
	long := func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 35_000 }
	ids := r.form([]joinOption{static("away"), long}, nil)
	join := r.join(ids[1], offering("range", "other"))
	r.pass(rebalanceTimeout)
	r.equal("members that the new leader is told of", len(join.get().Members), 2)
	r.sync(ids[1], 2, nil)
	r.stay(5*time.Second, 2, ids[1])
	r.want("heartbeat", r.heartbeat(ids[1], 2), kerr.RebalanceInProgress)
}

func TestAParkedJoinIsFencedByItsSuccessor(t *testing.T) {
	r := newRig(t)
	first, second := r.join("", static("one")), r.join("", static("one"))
	r.want("the first join", first.get().ErrorCode, kerr.FencedInstanceID)
	r.pass(initialWait)
	r.equal("members", len(second.get().Members), 1)
}

func TestEachLeaverOfABatchGetsItsOwnAnswer(t *testing.T) {
	r := newRig(t)
	ids := r.form([]joinOption{static("one")}, []joinOption{static("two")}, nil)
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: groupID, Members: []kmsg.LeaveGroupRequestMember{
		{InstanceID: new("one")}, {MemberID: "x", InstanceID: new("two")}, {MemberID: ids[2]}, {MemberID: ids[2]}, {},
	}}
	resp := ask(r, func(done func(*kmsg.LeaveGroupResponse)) { r.c.Leave(req, done) }).get()
	for i, want := range []*kerr.Error{nil, kerr.FencedInstanceID, nil, kerr.UnknownMemberID, kerr.UnknownMemberID} {
		r.want("leaver", resp.Members[i].ErrorCode, want)
	}
	r.want("the last to leave", r.leave(ids[1]), nil)
	r.restart()
	r.wantGroups("classic Empty")
}

func TestAStableGroupSurvivesARestart(t *testing.T) {
	r := newRig(t)
	ids := r.form(nil, nil)
	r.pass(sessionTimeout - time.Second)
	r.restart()
	r.stay(sessionTimeout-time.Second, 1, ids[1])
	r.wantGroups("classic Stable")
	r.equal("assignment", r.assignedIn(r.sync(ids[1], 1, nil).get().MemberAssignment), parts("a", 2, 3))
	r.pass(time.Second)
	r.want("heartbeat once the other's session is over", r.heartbeat(ids[1], 1), kerr.RebalanceInProgress)
}

func TestAGroupShrinksToItsSizeLimit(t *testing.T) {
	r := newRig(t, func(r *rig) { r.limits.MaxSize = 2 })
	ids := r.form(nil, nil)
	r.unchanged(func() { r.want("a third member", r.join("").get().ErrorCode, kerr.GroupMaxSizeReached) })

	r.limits.MaxSize = 1
	r.restart()
	first := r.join(ids[0])
	r.want("the second to join again", r.join(ids[1]).get().ErrorCode, kerr.GroupMaxSizeReached)
	r.equal("members", len(first.get().Members), 1)
}

func TestPendingIDsAreBounded(t *testing.T) {
	r := newRig(t)
	for range maxPending {
		r.takeID()
	}
	r.want("one more", r.join("").get().ErrorCode, kerr.GroupMaxSizeReached)
	r.pass(sessionTimeout)
	r.takeID()
}

func TestAnAssignmentTooLargeToStoreStartsARebalance(t *testing.T) {
	r := newRig(t)
	join := r.join(r.takeID())
	r.pass(initialWait)
	id := join.get().MemberID
	r.unchanged(func() {
		r.want("sync", r.sync(id, 1, map[string][]byte{id: make([]byte, r.maxBatch)}).get().ErrorCode, kerr.UnknownServerError)
	})
	r.equal("generation", r.join(id).get().Generation, int32(2))
}

func TestAGroupBecomesEmptyOnceTheHostTakesTheRecord(t *testing.T) {
	r := newRig(t)
	r.form(nil)
	r.busy = func() bool { return true }
	r.pass(2 * sessionTimeout)
	r.wantGroups("classic PreparingRebalance")
	r.busy = nil
	r.pass(retryDelay)
	r.wantGroups("classic Empty")
}
