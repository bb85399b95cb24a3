package group

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var a0, a1, b0 = part{"a", 0}, part{"a", 1}, part{"b", 0}

func noting(text string) commitOption {
	return func(req *kmsg.OffsetCommitRequest) { req.Topics[0].Partitions[0].Metadata = &text }
}

func (r *rig) deleteOffset(p part) (group, partition int16) {
	req := &kmsg.OffsetDeleteRequest{Group: groupID, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: p.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.index}}},
	}}
	resp := ask(r, func(done func(*kmsg.OffsetDeleteResponse)) { r.c.DeleteOffsets(req, done) }).get()
	if resp.ErrorCode != 0 {
		return resp.ErrorCode, 0
	}
	return 0, resp.Topics[0].Partitions[0].ErrorCode
}

func TestEachPartitionOfACommitGetsItsOwnAnswer(t *testing.T) {
	r := newRig(t)
	resp := r.sendCommit([]part{a0, a1, {"a", 4}, {"a", -1}, {"none", 0}}, 5, noting(strings.Repeat("x", 4097))).get()
	unknown := kerr.UnknownTopicOrPartition
	for i, want := range []*kerr.Error{kerr.OffsetMetadataTooLarge, nil, unknown, unknown, unknown} {
		r.want("partition", resp.Topics[i].Partitions[0].ErrorCode, want)
	}
	r.want("metadata at the limit, which counts characters", r.commit(b0, 6, noting(strings.Repeat("é", 4096))), nil)
	r.restart()
	r.wantOffsets(map[part]int64{a1: 5, b0: 6})

	got := r.fetch(8, kmsg.OffsetFetchRequestGroup{Group: groupID, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "a", Partitions: []int32{0, 1}}}})
	r.equal("partitions", got.Topics[0].Partitions, []kmsg.OffsetFetchResponseGroupTopicPartition{
		{Partition: 0, Offset: -1, LeaderEpoch: -1, Metadata: new("")}, {Partition: 1, Offset: 5, LeaderEpoch: 7, Metadata: new("")},
	})
}

func TestVersion10NamesTopicsByID(t *testing.T) {
	r := newRig(t)
	id := r.image.Topic("b").ID
	r.want("an unknown id", r.commit(b0, 1, commitVersion(10)), kerr.UnknownTopicID)
	r.want("commit", r.commit(part{}, 5, commitVersion(10), func(q *kmsg.OffsetCommitRequest) { q.Topics[0].TopicID = id }), nil)
	got := r.fetch(10, kmsg.OffsetFetchRequestGroup{Group: groupID, Topics: []kmsg.OffsetFetchRequestGroupTopic{
		{TopicID: id, Partitions: []int32{0}}, {TopicID: [16]byte{99}, Partitions: []int32{0}},
	}})
	r.equal("offset", got.Topics[0].Partitions[0].Offset, int64(5))
	r.want("fetching an unknown id", got.Topics[1].Partitions[0].ErrorCode, kerr.UnknownTopicID)
}

func TestOnlyAClassicGroupsCurrentMembersCommit(t *testing.T) {
	r := newRig(t)
	r.want("a member of no group", r.commit(a0, 1, by("x", 1)), kerr.GroupIDNotFound)
	r.want("the same, before version 9", r.commit(a0, 1, by("x", 1), commitVersion(8)), kerr.IllegalGeneration)
	ids := r.form(nil, nil)
	r.unchanged(func() {
		r.want("a tool", r.commit(a0, 1), kerr.UnknownMemberID)
		r.want("a stranger", r.commit(a0, 1, by("x", 1)), kerr.UnknownMemberID)
		r.want("a stale member", r.commit(a0, 1, by(ids[0], 0)), kerr.IllegalGeneration)
	})
	r.join(ids[0])
	r.want("a member that has yet to join again", r.commit(a0, 2, by(ids[1], 1)), nil)
	r.join(ids[1])
	r.want("a member that has yet to sync", r.commit(a0, 3, by(ids[1], 2)), kerr.RebalanceInProgress)
	r.wantOffsets(map[part]int64{a0: 2})
}

func TestAnOlderEpochCommitsOnlyWhatItHeldThen(t *testing.T) {
	r := newRig(t)
	r.beat("one", 0)
	r.granted(r.beat("one", 2, subscribing("a", "b")), 3, 6)
	r.restart()
	r.want("held since that epoch", r.commit(a0, 1, by("one", 2)), nil)
	r.want("assigned later", r.commit(b0, 1, by("one", 2)), kerr.StaleMemberEpoch)
	r.want("an epoch ahead", r.commit(a0, 2, by("one", 4)), kerr.StaleMemberEpoch)
	r.want("an old version", r.commit(a0, 2, by("one", 3), commitVersion(8)), kerr.UnsupportedVersion)
	r.want("a tool", r.commit(a0, 2), kerr.UnknownMemberID)
	r.want("a stale fetch", r.fetch(9, kmsg.OffsetFetchRequestGroup{Group: groupID, MemberID: new("one"), MemberEpoch: 2}).ErrorCode, kerr.StaleMemberEpoch)
	r.want("a stranger's fetch", r.fetch(9, kmsg.OffsetFetchRequestGroup{Group: groupID, MemberID: new("x")}).ErrorCode, kerr.UnknownMemberID)
	r.wantOffsets(map[part]int64{a0: 1})
}

func TestOffsetsOfSubscribedTopicsCannotBeDeleted(t *testing.T) {
	for name, join := range map[string]func(*rig){"classic": func(r *rig) { r.form(nil) }, "consumer": func(r *rig) { r.beat("one", 0) }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			missing, _ := r.deleteOffset(a0)
			r.want("no group", missing, kerr.GroupIDNotFound)
			r.sendCommit([]part{a0, b0}, 5)
			join(r)
			for p, want := range map[part]*kerr.Error{a0: kerr.GroupSubscribedToTopic, b0: nil, {"b", 9}: kerr.UnknownTopicOrPartition} {
				_, got := r.deleteOffset(p)
				r.want(p.String(), got, want)
			}
			r.wantOffsets(map[part]int64{a0: 5})
			r.equal("deleting the group", r.deleteGroup().get(), kerr.NonEmptyGroup)
		})
	}
}

func TestOffsetsExpireOnlyOnceNobodyReadsTheirTopic(t *testing.T) {
	for name, test := range map[string]struct{ join func(*rig) (alive func()) }{
		"classic": {func(r *rig) func() {
			id := r.form([]joinOption{func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 1_200_000 }})[0]
			return func() { r.want("heartbeat", r.heartbeat(id, 1), nil) }
		}},
		"consumer": {func(r *rig) func() {
			r.settings.SessionTimeout = 20 * time.Minute
			r.beat("one", 0)
			return func() { r.granted(r.beat("one", 2), 2, 0) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sendCommit([]part{a0, b0}, 5)
			alive := test.join(r)
			for range 2 * retention / retentionCheck {
				alive()
				r.pass(retentionCheck)
			}
			r.wantOffsets(map[part]int64{a0: 5})

			r.pass(retention / 2)
			r.restart()
			r.pass(retention / 2)
			r.wantOffsets(map[part]int64{a0: 5})
			r.pass(3 * retentionCheck)
			r.wantGroups()
			r.equal("records once the log is compacted", len(compact(r.log, r.rand, 1)), 0)
		})
	}
}

func TestAToolsOffsetsExpireOneByOne(t *testing.T) {
	r := newRig(t)
	r.commit(a0, 1)
	r.commit(b0, 3, commitVersion(4), func(q *kmsg.OffsetCommitRequest) { q.RetentionTimeMillis = 1000 })
	r.restart()
	r.pass(retention / 2)
	r.commit(a1, 2)
	r.wantOffsets(map[part]int64{a0: 1, a1: 2})
	r.pass(retention/2 + retentionCheck)
	r.wantOffsets(map[part]int64{a1: 2})
}

func TestARecreatedTopicInheritsNoOffsets(t *testing.T) {
	for name, down := range map[string]bool{"while up": false, "while down": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sendCommit([]part{a0, a1, b0}, 5)
			if down {
				r.c.Close()
			}
			r.deleteTopic("a")
			r.createTopic("a", 4)
			if down {
				r.restart()
			}
			r.wantOffsets(map[part]int64{b0: 5})
			r.commit(a1, 1)
			r.pass(time.Second)
			r.wantOffsets(map[part]int64{a1: 1, b0: 5})
			r.equal("stored offsets of the topic", len(r.c.groups[groupID].stored.Offsets["a"]), 1)

			r.deleteTopic("b")
			r.pass(time.Second)
			r.equal("topics with stored offsets", sortedKeys(r.c.groups[groupID].stored.Offsets), []string{"a"})
		})
	}
}

func (r *rig) commitWide(topics ...string) {
	for _, topic := range topics {
		r.createTopic(topic, offsetsPerStep)
		var all []part
		for i := range int32(offsetsPerStep) {
			all = append(all, part{topic, i})
		}
		r.sendCommit(all, 1)
	}
}

func TestAGroupWithManyOffsetsIsDeletedInSteps(t *testing.T) {
	r := newRig(t)
	r.commitWide("x", "y", "z")
	r.maxBatch, r.holding = 4<<10, true
	deleted := r.deleteGroup()
	r.holding = false
	r.want("a commit meanwhile", r.commit(a0, 1), kerr.CoordinatorNotAvailable)
	r.want("a join meanwhile", r.beat("one", 0).ErrorCode, kerr.CoordinatorNotAvailable)
	deleted.wantParked()
	r.release(nil)
	r.want("deletion", code(deleted.get()), nil)
	r.equal("records once the log is compacted", len(compact(r.log, r.rand, 1)), 0)
	r.equal("deleting again", r.deleteGroup().get(), kerr.GroupIDNotFound)
}

func TestManyOffsetsExpireThroughRefusals(t *testing.T) {
	r := newRig(t)
	r.commitWide("x", "y", "z")
	r.maxBatch, r.busy = 4<<10, func() bool { return r.rand.IntN(4) == 0 }
	r.pass(retention + retentionCheck)
	r.wantGroups()
}

func BenchmarkCommit(b *testing.B) {
	r := newRig(b)
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: groupID, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "a", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 0}, {Partition: 1}, {Partition: 2}, {Partition: 3}}},
	}}
	done := func(*kmsg.OffsetCommitResponse) {}
	r.c.CommitOffsets(req, done)
	b.ReportAllocs()
	for b.Loop() {
		r.log = r.log[:1]
		r.c.CommitOffsets(req, done)
	}
}
