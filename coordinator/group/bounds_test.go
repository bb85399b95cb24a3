package group

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func inGroup(id string) commitOption { return func(req *kmsg.OffsetCommitRequest) { req.Group = id } }

func TestALongGroupIDIsNotMultipliedPastOneBatch(t *testing.T) {
	r := newRig(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	resp := r.sendCommit(slices.Repeat([]part{a0}, 4000), 1, inGroup(strings.Repeat("g", 32_000))).get()
	runtime.ReadMemStats(&after)
	r.want("the commit", resp.Topics[0].Partitions[0].ErrorCode, errTooLarge)
	if took := after.TotalAlloc - before.TotalAlloc; took > 16<<20 {
		t.Errorf("refusing it took %d bytes", took)
	}
}

func TestGroupIDsCountTowardTheBudget(t *testing.T) {
	r := newRig(t, func(r *rig) { r.budget.Limit = 100_000 })
	for i, err := range []*kerr.Error{nil, nil, kerr.InvalidCommitOffsetSize} {
		r.want("a new group", r.commit(a0, 1, inGroup(fmt.Sprint(i, strings.Repeat("g", 32_500)))), err)
	}
}

func TestNamingAnOffsetAgainFreesNoBudget(t *testing.T) {
	r, note := newRig(t), strings.Repeat("n", 4000)
	r.commit(a0, 1, noting(note))
	r.budget.Limit = r.budget.Used()
	r.unchanged(func() {
		resp := r.sendCommit([]part{a0, a0, a0, a1, a0}, 2, func(req *kmsg.OffsetCommitRequest) {
			for i := range req.Topics {
				for j := range req.Topics[i].Partitions {
					if i+j >= 3 {
						req.Topics[i].Partitions[j].Metadata = &note
					}
				}
			}
		}).get()
		r.want("the commit", resp.Topics[0].Partitions[0].ErrorCode, kerr.InvalidCommitOffsetSize)
	})
}

func TestAPatternIsResolvedOnceThereIsRoom(t *testing.T) {
	r := newRig(t)
	var resp *beatResponse
	join := beatRequest{Version: 1, Group: groupID, MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicRegex: new("a"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
	r.c.ConsumerHeartbeat(r.client, &join, func(got *beatResponse) { resp = got })
	r.want("the join", resp.ErrorCode, nil)
	r.budget.Limit = r.budget.Used()
	r.pass(0)
	r.budget.Limit = 0
	for range 8 {
		r.pass(10 * time.Second)
		resp = r.beat("m", resp.MemberEpoch)
	}
	r.equal("topics assigned", len(r.describeConsumer().Members[0].Assignment.TopicPartitions), 1)
}

func TestANameThatCannotBeStoredIsAnInvalidRequest(t *testing.T) {
	r := newRig(t)
	r.unchanged(func() {
		r.want("the join", r.beat("m", 0, subscribing(strings.Repeat("t", 40_000))).ErrorCode, kerr.InvalidRequest)
	})
}

func TestABacklogMakesASyncJoinAgain(t *testing.T) {
	r := newRig(t)
	id := r.form(nil)[0]
	generation := r.join(id).get().Generation
	r.busy, r.busyErr = func() bool { return true }, kerr.CoordinatorLoadInProgress
	r.want("the sync", r.sync(id, generation, nil).get().ErrorCode, kerr.RebalanceInProgress)
}
