package metadata

import (
	"slices"

	"millrace/coordinator/settings"
)

// A FoundTopic is what a node's files say of a topic.
type FoundTopic struct {
	Name     string
	ID       TopicID
	Settings settings.Values
	// Homes has each partition's directory, or zero for one that starts empty.
	Homes []DirID
	// LeaderEpoch and ProducerID are the highest in its logs.
	LeaderEpoch int32
	ProducerID  int64
}

// Rebuild is Survive for a node whose metadata log is damaged, where d is what could be read of
// it. The topics become those found on the node's disks, and all else stays. It returns why each
// topic that is left out was refused.
func (d *Draft) Rebuild(node int32, dirs []DirID, found []FoundTopic) (refused map[TopicID]*Error) {
	deleted := slices.Collect(d.Deleted(node))
	_ = d.Apply(&RegisterBroker{ID: node, Dirs: dirs, Formats: Supported}) // This binary has read the format.
	d.Survive(node)
	for _, t := range slices.Collect(d.Topics()) {
		_ = d.Apply(&DeleteTopic{t.ID}) // It exists.
		d.tombstones.Delete(tombstone{node, t.ID})
	}
	refused = map[TopicID]*Error{}
	for _, t := range found {
		if slices.Contains(deleted, t.ID) {
			continue
		}
		if err := d.adopt(node, t); err != nil {
			refused[t.ID] = err
		}
	}
	return refused
}

func (d *Draft) adopt(node int32, found FoundTopic) *Error {
	placement := Placement{Replicas: slices.Repeat([][]int32{{node}}, len(found.Homes)), Limit: 1<<31 - 1}
	if err := d.Apply(&CreateTopic{Name: found.Name, ID: found.ID, Placement: placement, Settings: found.Settings}); err != nil {
		return err
	}
	t := d.TopicByID(found.ID)
	for i, p := range t.Partitions {
		p.Homes, p.LeaderEpoch, p.PartitionEpoch = []Home{{Dir: found.Homes[i]}}, found.LeaderEpoch+epochLeap, epochLeap
		t = d.putPartition(t, i, p)
	}
	d.nextProducerID = max(d.nextProducerID, found.ProducerID+idLeap)
	return nil
}
