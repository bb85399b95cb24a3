package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
)

func TestAPartitionIsRevokedBeforeItIsAssigned(t *testing.T) {
	r := newRig(t)
	all := r.granted(r.beat("one", 0), 2, 4)
	waiting := r.beat("two", 0)
	r.granted(waiting, 3, 0)
	r.equal("the interval of a member that waits", waiting.HeartbeatIntervalMillis, int32(500))
	r.wantGroups("consumer Reconciling")

	kept := r.granted(r.beat("one", 2), 2, 2)
	r.granted(r.beat("one", 2, r.owning(all...)), 2, 0)
	r.equal("what it is shown to hold", r.describeConsumer().Members[0].Assignment.TopicPartitions[0].Partitions, []int32{0, 1, 2, 3})
	r.restart()
	r.granted(r.beat("two", 3), 3, 0)
	r.granted(r.beat("one", 2, r.owning(kept...)), 3, 0)

	settled := r.beat("two", 3)
	r.equal("partitions", sorted(kept, r.granted(settled, 3, 2)), parts("a", 0, 1, 2, 3))
	r.equal("the interval of a settled member", settled.HeartbeatIntervalMillis, int32(5000))
	r.wantGroups("consumer Stable")
	r.unchanged(func() { r.granted(r.beat("two", 3), 3, 0) })

	r.granted(r.beat("one", epochLeave), epochLeave, 0)
	r.wantGroups("consumer Assigning")
	r.granted(r.beat("two", 3), 4, 4)
}

func TestBadHeartbeatsAreRefused(t *testing.T) {
	r := newRig(t, func(r *rig) { r.limits.ConsumerMaxSize = 2 })
	r.want("a heartbeat to no group", r.beat("one", 1).ErrorCode, kerr.GroupIDNotFound)
	r.beat("one", 0, instance("i"))
	for name, test := range map[string]struct {
		id     string
		epoch  int32
		change beatOption
		want   *kerr.Error
	}{
		"no member id":          {"", 0, nil, kerr.InvalidRequest},
		"blank group id":        {"x", 0, func(q *beatRequest) { q.Group = " " }, kerr.InvalidRequest},
		"endless member id":     {strings.Repeat("x", 1<<15), 0, nil, kerr.InvalidRequest},
		"no rebalance timeout":  {"x", 0, func(q *beatRequest) { q.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"no subscription":       {"x", 0, func(q *beatRequest) { q.SubscribedTopicNames = nil }, kerr.InvalidRequest},
		"joins with partitions": {"x", 0, r.owning(part{"a", 0}), kerr.InvalidRequest},
		"endless subscription":  {"x", 0, subscribing(strings.Repeat("t", maxMemberBytes)), kerr.InvalidRequest},
		"dynamic and away":      {"one", -2, nil, kerr.InvalidRequest},
		"epoch -3":              {"one", -3, nil, kerr.InvalidRequest},
		"unknown assignor":      {"x", 0, func(q *beatRequest) { q.ServerAssignor = new("fair") }, kerr.UnsupportedAssignor},
		"broken pattern":        {"x", 0, matching("a)|(b"), kerr.InvalidRegularExpression},
		"huge pattern":          {"one", 2, matching("(abcdefghijkl){1000}"), kerr.InvalidRegularExpression},
		"unknown member":        {"x", 2, nil, kerr.UnknownMemberID},
		"unknown leaver":        {"x", -1, nil, kerr.UnknownMemberID},
		"unknown instance":      {"one", 2, instance("j"), kerr.UnknownMemberID},
		"epoch ahead":           {"one", 3, nil, kerr.FencedMemberEpoch},
		"epoch behind":          {"one", 1, nil, kerr.FencedMemberEpoch},
		"instance in use":       {"x", 0, instance("i"), kerr.UnreleasedInstanceID},
		"another's instance":    {"x", 2, instance("i"), kerr.FencedInstanceID},
	} {
		if test.change == nil {
			test.change = func(*beatRequest) {}
		}
		r.unchanged(func() { r.want(name, r.beat(test.id, test.epoch, test.change).ErrorCode, test.want) })
	}
	r.beat("two", 0)
	r.unchanged(func() { r.want("a third member", r.beat("x", 0).ErrorCode, kerr.GroupMaxSizeReached) })
}

func TestAMemberThatMissedAnAnswerIsNotFenced(t *testing.T) {
	r := newRig(t)
	owned := r.granted(r.beat("one", 0), 2, 4)
	r.beat("two", 0, subscribing("b"))
	r.granted(r.beat("one", 2), 3, 0)
	r.want("the old epoch, with no claim", r.beat("one", 2).ErrorCode, kerr.FencedMemberEpoch)
	r.want("the old epoch, with another's partition", r.beat("one", 2, r.owning(part{"b", 0})).ErrorCode, kerr.FencedMemberEpoch)
	r.granted(r.beat("one", 2, r.owning(owned...)), 3, 0)
}

func TestAMemberThatHoldsOnOrFallsSilentIsRemoved(t *testing.T) {
	r := newRig(t)
	r.beat("stubborn", 0)
	r.beat("patient", 0)
	r.granted(r.beat("stubborn", 2), 2, 2)
	r.pass(rebalanceTimeout - time.Second)
	r.granted(r.beat("stubborn", 2), 2, 0)
	r.pass(time.Second)
	r.want("heartbeat", r.beat("stubborn", 2).ErrorCode, kerr.UnknownMemberID)
	r.granted(r.beat("patient", 3), 4, 4)

	r.busy = func() bool { return true }
	r.pass(r.settings.SessionTimeout)
	r.wantGroups("consumer Stable")
	r.busy = nil
	r.pass(retryDelay)
	r.wantGroups("consumer Empty")
}

func TestAStaticMemberKeepsItsPartitionsWhileAway(t *testing.T) {
	r := newRig(t, func(r *rig) { r.limits.ConsumerMaxSize = 1 })
	r.granted(r.beat("old", 0, instance("i")), 2, 4)
	r.granted(r.beat("old", epochAway, instance("i")), epochAway, 0)
	r.restart()
	r.granted(r.beat("new", 0, instance("i")), 2, 4)
	r.want("its old self", r.beat("old", 2, instance("i")).ErrorCode, kerr.FencedInstanceID)

	r.beat("new", epochAway, instance("i"))
	r.pass(r.settings.SessionTimeout)
	r.wantGroups("consumer Empty")
}

func TestAStaticMemberMayRepeatItsOwnJoin(t *testing.T) {
	r := newRig(t)
	r.granted(r.beat("one", 0, instance("i")), 2, 4)
	r.unchanged(func() { r.granted(r.beat("one", 0, instance("i")), 2, 4) })

	r.beat("two", 0)
	r.granted(r.beat("one", 2), 2, 2)
	r.want("a wrong epoch", r.beat("one", 9).ErrorCode, kerr.FencedMemberEpoch)
	r.granted(r.beat("one", 0, instance("i")), 3, 2)
	r.granted(r.beat("two", 3), 3, 2)

	r.beat("one", epochAway, instance("i"))
	r.granted(r.beat("one", 0, instance("i")), 3, 2)
}

func TestAStaticMemberDoesNotInheritAPattern(t *testing.T) {
	r := newRig(t)
	r.beat("old", 0, instance("i"), matching("b"))
	r.granted(r.beat("old", 1), 2, 2)
	r.beat("old", epochAway, instance("i"))
	r.equal("partitions", r.granted(r.beat("new", 0, instance("i")), 3, 4), parts("a", 0, 1, 2, 3))
}

func TestALoneStaticMemberWithNoTopicsIsReplaced(t *testing.T) {
	r := newRig(t)
	r.granted(r.beat("old", 0, instance("i"), subscribing()), 1, 0)
	r.beat("old", epochAway, instance("i"))
	r.granted(r.beat("new", 0, instance("i"), subscribing()), 1, 0)
	r.granted(r.beat("new", 1, subscribing("a")), 2, 4)
}

func TestAssignmentsFollowTopics(t *testing.T) {
	r := newRig(t)
	r.granted(r.beat("one", 0, subscribing("a", "later")), 2, 4)
	r.createTopic("unrelated", 1)
	r.granted(r.beat("one", 2), 2, 0)
	r.createTopic("later", 1)
	r.granted(r.beat("one", 2), 3, 5)
	r.growTopic("later", 2)
	r.restart()
	r.granted(r.beat("one", 3), 4, 7)
	r.deleteTopic("a")
	kept := r.granted(r.beat("one", 4), 4, 3)
	r.granted(r.beat("one", 4, r.owning(kept...)), 5, 0)
}

func TestAPatternMatchesWholeNamesAndFollowsTopics(t *testing.T) {
	r := newRig(t)
	r.createTopic("ab", 1)
	r.createTopic("abc", 1)
	r.granted(r.beat("one", 0, matching("a|ab|c.*")), 1, 0)
	r.equal("partitions", fmt.Sprint(r.granted(r.beat("one", 1), 2, 5)), "[a0 a1 a2 a3 ab0]")

	r.c.Close()
	r.createTopic("cd", 1)
	r.restart()
	r.pass(0)
	r.granted(r.beat("one", 2), 3, 6)
	r.createTopic("ce", 1)
	r.pass(0)
	r.granted(r.beat("one", 3), 4, 7)

	r.beat("one", epochLeave)
	r.equal("patterns left", len(r.c.groups[groupID].consumer.Matches), 0)
}

func TestPartitionsOfADroppedPatternGoToOthers(t *testing.T) {
	r := newRig(t)
	r.beat("one", 0, matching("a"))
	r.granted(r.beat("one", 1), 2, 4)
	r.beat("two", 0)
	r.granted(r.beat("one", 2, matching("nothing"), r.owning()), 3, 0)
	r.granted(r.beat("two", 3), 4, 4)
}

func TestASlowPatternIsSearchedInSlices(t *testing.T) {
	r := newRig(t)
	for i := range 40 {
		r.createTopic(fmt.Sprint(strings.Repeat("x", 200), i), 1)
	}
	s, slicesRun := &search{pattern: "y{1000}|x+1.", image: r.image, sights: []sight{{}}}, 0
	for ; slicesRun == 0 || !s.over(); slicesRun++ {
		s.run()
	}
	r.equal("topics found, and whether it took several slices", []any{len(s.found), slicesRun > 1}, []any{10, true})
	r.beat("one", 0, matching(s.pattern))
	r.granted(r.beat("one", 1), 2, 10)
}

func TestTheMajorityPicksTheAssignor(t *testing.T) {
	r := newRig(t)
	r.beat("one", 0)
	r.equal("the default assignor", r.describeConsumer().AssignorName, "uniform")
	r.granted(r.beat("one", 2, func(q *beatRequest) { q.ServerAssignor = new("range") }), 3, 0)
	r.beat("two", 0)
	r.equal("assignor", r.describeConsumer().AssignorName, "range")
}

func TestManyMembersThatJoinTogetherShareOneAssignment(t *testing.T) {
	const members, partitions = 500, 2000
	r := newRig(t, func(r *rig) { r.settings.AssignmentInterval, r.maxBatch = time.Second, 16<<10 })
	r.createTopic("wide", partitions)
	var fleet []*consumerClient
	for i := range members {
		fleet = append(fleet, &consumerClient{r: r, id: fmt.Sprint("m", i), topics: []string{"wide"}})
	}
	for range 4 {
		for _, m := range fleet {
			m.step()
		}
		r.pass(time.Second)
	}
	r.wantGroups("consumer Stable")
	r.equal("whether any member has an uneven share", slices.ContainsFunc(fleet, func(m *consumerClient) bool { return len(m.owned) != 4 }), false)
	if len(r.log) > 8*members {
		t.Fatalf("%d records for %d members", len(r.log), members)
	}
}

// BenchmarkAssign is the longest that a large group holds its loop: every target changes.
func BenchmarkAssign(b *testing.B) {
	r := newRig(b, func(r *rig) { r.settings.AssignmentInterval = time.Hour })
	r.createTopic("wide", 2000)
	for i := range 500 {
		r.beat(fmt.Sprint("m", i), 0, subscribing("wide"))
	}
	g := r.c.groups[groupID].consumer
	var undo []state.Record
	for id := range g.Members {
		undo = append(undo, new(state.Target).Of(id))
	}
	for b.Loop() {
		r.log = r.log[:0]
		g.apply(undo)
		g.assign(r.image)
	}
	r.c.Close()
}
