package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
)

func TestGroupsHashAsInJava(t *testing.T) {
	// The last hashes to Integer.MIN_VALUE, and the one before it is a surrogate pair.
	for id, want := range map[string]int32{"": 0, "hello": 99162322 % 50, "my-group": 12, "😀": 1772899 % 50, "polygenelubricants": 0} {
		if got := PartitionOf(id, 50); got != want {
			t.Errorf("%q is in partition %d, want %d", id, got, want)
		}
	}
}

func TestNothingIsAnsweredBeforeItIsCommitted(t *testing.T) {
	r := newRig(t)
	r.holding = true
	commit := r.sendCommit([]part{a0}, 5)
	fetch := ask(r, func(done func(kmsg.OffsetFetchResponseGroup)) {
		r.c.FetchOffsets(8, false, kmsg.OffsetFetchRequestGroup{Group: groupID}, done)
	})
	join := r.join("")
	commit.wantParked()
	fetch.wantParked()
	join.wantParked()

	r.release(kerr.NotCoordinator)
	r.want("commit", commit.get().Topics[0].Partitions[0].ErrorCode, kerr.NotCoordinator)
	r.want("join", join.get().ErrorCode, kerr.NotCoordinator)
	r.equal("fetch", fetch.get(), kmsg.OffsetFetchResponseGroup{Group: groupID, ErrorCode: kerr.NotCoordinator.Code})
}

func TestClosingAnswersWhatIsParked(t *testing.T) {
	r := newRig(t)
	r.join("", joinVersion(3))
	follower := r.join("", joinVersion(3))
	r.pass(2 * initialWait)
	sync := r.sync(follower.get().MemberID, 1, nil)
	join := r.join("", joinVersion(3), func(q *kmsg.JoinGroupRequest) { q.Group = "other" })
	r.checkAndClose()
	r.want("sync", sync.get().ErrorCode, kerr.NotCoordinator)
	r.want("join", join.get().ErrorCode, kerr.NotCoordinator)
	r.unchanged(func() { r.want("a later commit", r.commit(a0, 1), kerr.NotCoordinator) })
}

func TestAFullBudgetRefusesOnlyGrowth(t *testing.T) {
	r := newRig(t)
	id := r.form(nil)[0]
	r.commit(a0, 1, by(id, 1))
	r.budget.Limit = r.budget.Used()
	r.unchanged(func() {
		r.want("a new offset", r.commit(a1, 1, by(id, 1)), kerr.InvalidCommitOffsetSize)
		r.want("a pending member", r.join("").get().ErrorCode, kerr.GroupMaxSizeReached)
		r.want("a classic member", r.join("", static("i")).get().ErrorCode, kerr.GroupMaxSizeReached)
		r.want("more metadata", r.join(id, carrying(make([]byte, 100))).get().ErrorCode, kerr.GroupMaxSizeReached)
		r.want("a new group", r.beat("x", 0, func(q *beatRequest) { q.Group = "other" }).ErrorCode, kerr.GroupMaxSizeReached)
	})
	r.want("an offset that exists", r.commit(a0, 2, by(id, 1)), nil)
	r.want("a rebalance", r.sync(id, r.join(id).get().Generation, nil).get().ErrorCode, nil)
	r.leave(id)
	r.deleteGroup()
	r.equal("bytes in use", r.budget.Used(), int64(0))
}

func TestGroupsAreListedAndDescribedByType(t *testing.T) {
	r := newRig(t)
	r.equal("a missing group before version 6", []any{r.describe(5).State, r.describe(5).ErrorCode}, []any{"Dead", int16(0)})
	r.beat("one", 0)
	r.commit(a0, 1, func(q *kmsg.OffsetCommitRequest) { q.Group = "tool" })
	r.wantGroups("consumer Stable", "classic Empty")
	r.equal("by state", r.list([]string{" STABLE "}, nil), []string{"consumer Stable"})
	r.equal("by type", r.list(nil, []string{"Classic", "share"}), []string{"classic Empty"})
	r.want("a consumer group, described as a classic one", r.describe(6).ErrorCode, kerr.GroupIDNotFound)
	m := r.describeConsumer().Members[0]
	r.equal("member", []any{m.ClientHost, m.MemberType, m.Assignment.TopicPartitions[0].Topic}, []any{"/127.0.0.1", int8(1), "a"})
}

func TestLoadRefusesUnknownKindsAndDamage(t *testing.T) {
	r := newRig(t)
	r.commit(a0, 1)
	c := r.load(nil, nil)
	if c.Load(batch.Record{Key: []byte{0, 99, 1}, Value: []byte{2}}) == nil || c.Load(batch.Record{}) == nil {
		t.Fatal("a record of no known kind was skipped")
	}
	r.equal("groups", len(c.groups), 0)
	if cut := r.log[1]; c.Load(batch.Record{Key: cut.Key, Value: cut.Value[:5]}) == nil {
		t.Fatal("half an offset was loaded")
	}
}

// FuzzLoad puts any record after a log that has every kind. What loads must then run.
func FuzzLoad(f *testing.F) {
	seed := newRig(f)
	seed.commit(a0, 1)
	old := seed.form([]joinOption{static("i")})[0]
	seed.beat("new", 0, matching("a|b"))
	seed.beat("new", 1)
	for i, record := range seed.log {
		f.Add(uint8(i), record.Key, record.Value)
	}
	f.Fuzz(func(t *testing.T, keep uint8, key, value []byte) {
		r := newRig(t)
		r.c.Close()
		if len(value) == 0 {
			value = nil
		}
		r.log = append(r.log, seed.log[:min(int(keep), len(seed.log))]...)
		r.c = r.load(r.log, &r.budget)
		if record := (batch.Record{Key: key, Value: value}); r.c.Load(record) == nil {
			r.log = append(r.log, record)
		}
		r.c.Start()
		r.describe(6)
		r.describeConsumer()
		r.join(old, static("i"))
		r.join("", static("i"))
		r.beat("other", 0)
		r.beat("new", epochLeave)
		r.pass(3 * retentionCheck)
		r.c.Close()
		r.equal("bytes in use after closing", r.budget.Used(), int64(0))
	})
}
