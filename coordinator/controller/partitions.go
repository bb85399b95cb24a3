package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
)

func (p *planner) partition(topic string, index int32) (*metadata.Topic, *metadata.Partition, *metadata.Error) {
	t := p.Topic(topic)
	if t == nil {
		return nil, nil, metadata.UnknownName(topic)
	}
	partition, err := t.Partition(index)
	return t, partition, err
}

// ElectLeader gives a partition's lead to its first replica. If Unclean, it gives
// an offline partition to a running replica, whatever records that lacks.
type ElectLeader struct {
	Topic     string
	Partition int32
	Unclean   bool
}

func (ElectLeader) subject(*metadata.Image) subject { return subject{} }

func (e ElectLeader) plan(p *planner) (metadata.Record, *metadata.Error) {
	t, _, err := p.partition(e.Topic, e.Partition)
	if err != nil {
		return nil, err
	}
	return &metadata.ElectLeader{Topic: t.ID, Partition: e.Partition, Unclean: e.Unclean}, nil
}

// Rewind discards a mirrored partition's records from Offset on, if it is at LeaderEpoch.
type Rewind struct {
	Name        string // Only for the audit log.
	ID          metadata.TopicID
	Partition   int32
	LeaderEpoch int32
	Offset      int64
}

func (Rewind) subject(*metadata.Image) subject { return subject{} }

func (r Rewind) plan(*planner) (metadata.Record, *metadata.Error) {
	return &metadata.RewindPartition{Topic: r.ID, Partition: r.Partition, LeaderEpoch: r.LeaderEpoch, Offset: r.Offset}, nil
}

// Reassign moves a partition to Replicas, in place of any move that is under way.
type Reassign struct {
	Topic     string
	Partition int32
	// Replicas is nil to cancel the move.
	Replicas []int32
	// KeepFactor refuses another number of replicas (KIP-860).
	KeepFactor bool
}

func (Reassign) subject(*metadata.Image) subject { return subject{} }

func (r Reassign) plan(p *planner) (metadata.Record, *metadata.Error) {
	t, partition, err := p.partition(r.Topic, r.Partition)
	if err != nil {
		return nil, err
	}
	switch factor := len(partition.Target()); {
	case r.Replicas != nil && len(r.Replicas) == 0:
		return nil, metadata.Errorf(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	case r.Replicas != nil && r.KeepFactor && len(r.Replicas) != factor:
		return nil, metadata.Errorf(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d", factor, len(r.Replicas))
	case metadata.Internal(t.Name) && len(r.Replicas) < factor:
		p.keeper.pauseGrowth(p.now)
	}
	return p.reassignment(t, r.Partition, r.Replicas), nil
}

func (p *planner) reassignment(t *metadata.Topic, index int32, replicas []int32) metadata.Record {
	return &metadata.Reassign{Topic: t.ID, Partition: index, Replicas: replicas, Limit: int32(p.limits.MaxPartitions)}
}
