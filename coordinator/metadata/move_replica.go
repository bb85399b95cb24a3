package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// MoveReplica says that a node's log of a partition is now the one in another of its
// directories (KIP-113). The two are equal, so the replica keeps its standing and its Since.
//
// It counts only for the PartitionEpoch that it names, and raises that. So the node, which
// changes neither log meanwhile, learns the outcome from the next epoch and needs no answer.
type MoveReplica struct {
	Node                      int32
	BrokerEpoch               int64
	Topic                     TopicID
	Partition, PartitionEpoch int32
	Dir                       DirID
}

func (r *MoveReplica) fields(c *codec) {
	number(c, &r.Node)
	number(c, &r.BrokerEpoch)
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	number(c, &r.PartitionEpoch)
	dirID(c, &r.Dir)
}

func (r *MoveReplica) apply(d *Draft) *Error {
	b, err := d.brokerIn(r.Node, r.BrokerEpoch)
	if err == nil {
		err = b.checkDir(r.Dir)
	}
	if err != nil {
		return err
	}
	return d.change(r.Topic, r.Partition, func(p Partition, _ rules) (Partition, *Error) {
		switch {
		case r.PartitionEpoch != p.PartitionEpoch:
			return p, Errorf(kerr.InvalidUpdateVersion, "the partition's epoch is %d, not %d", p.PartitionEpoch, r.PartitionEpoch)
		case !p.recorded(r.Node) || slices.Contains(p.Lost, r.Node):
			return p, Errorf(kerr.ReplicaNotAvailable, "broker %d has no log to move", r.Node)
		}
		p.Homes = slices.Clone(p.Homes)
		p.Homes[slices.Index(p.Replicas, r.Node)].Dir = r.Dir
		p.PartitionEpoch++
		return p, nil
	})
}

func (b Broker) checkDir(dir DirID) *Error {
	if dir == (DirID{}) || !slices.Contains(b.Dirs, dir) {
		return Errorf(kerr.LogDirNotFound, "broker %d registered no directory %x", b.ID, dir)
	}
	return nil
}
