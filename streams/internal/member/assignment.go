package member

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Tasks travel as their input partitions, in the consumer protocol's own
// format, so tools show the group's lag and the broker keeps its offsets.

// subscription encodes the inputs, and what this member has had.
func (l *layout) subscription(c claim) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Generation = 2, c.generation
	for _, s := range l.plan.Stages {
		for _, in := range s.Inputs {
			meta.Topics = append(meta.Topics, in.Topic)
		}
	}
	for topic, numbers := range l.partitionsOf(c.tasks) {
		meta.OwnedPartitions = append(meta.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: numbers})
	}
	return meta.AppendTo(nil)
}

// claimOf takes a subscription that does not decode for that of a newcomer.
func (l *layout) claimOf(subscription []byte) claim {
	meta := kmsg.NewConsumerMemberMetadata()
	if meta.ReadFrom(subscription) != nil {
		return claim{}
	}
	owned := map[string][]int32{}
	for _, t := range meta.OwnedPartitions {
		owned[t.Topic] = t.Partitions
	}
	tasks, _ := l.tasksOf(owned)
	return claim{meta.Generation, tasks}
}

// assign is the leader's part in a rebalance.
func (l *layout) assign(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return strings.Compare(a.MemberID, b.MemberID) })
	var claims []claim
	for _, m := range members {
		claims = append(claims, l.claimOf(m.ProtocolMetadata))
	}
	var assignments []kmsg.SyncGroupRequestGroupAssignment
	for m, share := range balance(l.tasks, claims) {
		a := kmsg.NewConsumerMemberAssignment()
		for topic, numbers := range l.partitionsOf(share) {
			a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: numbers})
		}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: members[m].MemberID, MemberAssignment: a.AppendTo(nil)})
	}
	return assignments
}

// assigned decodes this member's share, as tasksOf does.
func (l *layout) assigned(assignment []byte) (tasks []taskID, strays int, err error) {
	a := kmsg.NewConsumerMemberAssignment()
	if err := a.ReadFrom(assignment); err != nil {
		return nil, 0, failed("decoding the assignment", err)
	}
	partitions := map[string][]int32{}
	for _, t := range a.Topics {
		partitions[t.Topic] = t.Partitions
	}
	tasks, strays = l.tasksOf(partitions)
	return tasks, strays, nil
}

func (l *layout) partitionsOf(tasks []taskID) map[string][]int32 {
	var partitions []partitionID
	for _, id := range tasks {
		partitions = append(partitions, l.inputs(id)...)
	}
	return numbersByTopic(partitions)
}

// tasksOf returns the tasks whose every input is among partitions. Strays are
// left over when members differ about the topology, or the size of a topic.
func (l *layout) tasksOf(partitions map[string][]int32) (tasks []taskID, strays int) {
	for _, numbers := range partitions {
		strays += len(numbers)
	}
	absent := func(p partitionID) bool { return !slices.Contains(partitions[p.topic], p.partition) }
	for stage, count := range l.tasks {
		for partition := range count {
			id := taskID{stage, partition}
			if inputs := l.inputs(id); !slices.ContainsFunc(inputs, absent) {
				tasks, strays = append(tasks, id), strays-len(inputs)
			}
		}
	}
	return tasks, strays
}
