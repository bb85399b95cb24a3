package member

import (
	"fmt"
	"slices"
	"time"

	"millrace/streams/internal/task"
)

// A partitionID names a partition.
type partitionID struct {
	topic     string
	partition int32
}

func (p partitionID) String() string { return fmt.Sprintf("%s-%d", p.topic, p.partition) }

func numbersByTopic(partitions []partitionID) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.topic] = append(topics[p.topic], p.partition)
	}
	return topics
}

// A topic is as it was when the worker started.
type topic struct {
	name          string
	id            [16]byte
	partitions    int32
	batchBytes    int32
	tombstoneLife time.Duration
	compacted     bool
	times         *task.TimeLimit
}

// A layout is a plan, with the topics that it found or created. It never changes.
type layout struct {
	plan   *task.Plan
	topics map[string]*topic
	tasks  []int32 // How many, by stage.
}

// inputs returns the partitions that a task reads.
func (l *layout) inputs(id taskID) []partitionID {
	var inputs []partitionID
	for _, in := range l.plan.Stages[id.stage].Inputs {
		if id.partition < l.topics[in.Topic].partitions {
			inputs = append(inputs, partitionID{in.Topic, id.partition})
		}
	}
	return inputs
}

func (l *layout) changelogs(id taskID) []partitionID {
	var changelogs []partitionID
	for _, s := range l.plan.Stages[id.stage].Stores {
		changelogs = append(changelogs, partitionID{s.Changelog, id.partition})
	}
	return changelogs
}

func (l *layout) isChangelog(name string) bool {
	return slices.ContainsFunc(l.plan.Stages, func(s *task.Stage) bool {
		return slices.ContainsFunc(s.Stores, func(store task.Store) bool { return store.Changelog == name })
	})
}

func (l *layout) maxBatchBytes(name string) int32 {
	if t := l.topics[name]; t != nil {
		return t.batchBytes
	}
	return defaultBatchBytes
}

func (l *layout) largestBatch() (bytes int) {
	for _, t := range l.topics {
		bytes = max(bytes, int(t.batchBytes))
	}
	return bytes
}

// forTasks returns what tasks must know of the topics.
func (l *layout) forTasks() map[string]task.Topic {
	topics := map[string]task.Topic{}
	for name, t := range l.topics {
		topics[name] = task.Topic{Partitions: t.partitions, MaxBytes: int(t.batchBytes), Compacted: t.compacted, Times: t.times}
	}
	return topics
}
