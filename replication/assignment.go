package replication

import (
	"encoding/binary"

	"millrace/engine"
	"millrace/engine/batch"
)

// NoLeader is the Leader of a partition that has none.
const NoLeader = -1

// An Assignment is what the cluster has decided about a partition that this node holds.
type Assignment struct {
	ID    engine.LogID
	Topic string

	Leader      int32
	LeaderEpoch batch.Epoch
	// PartitionEpoch rises with any change to the leader or the replicas.
	PartitionEpoch int32
	Replicas       []Member // The manager keeps the slice.
	// MinInSync is at most the number of replicas.
	MinInSync int

	Policy engine.Policy
	// Deletable says that the topic's cleanup policy allows DeleteRecords.
	Deletable bool
	// Rules are for produced batches. Now and AllowZstd are set for each batch.
	Rules batch.Rules
	// Writer is who may append.
	Writer Writer
	// Rewinds are in order. The manager keeps the slice.
	Rewinds []Rewind
}

// A Member is one node's replica, as the cluster knows it.
type Member struct {
	Node int32
	// Dir is the data directory that holds its log. While that is zero, it takes no data.
	Dir [16]byte
	// Since changes whenever Dir or Lost does, except by a move, so it tells a replica from the
	// one that it replaces. It is 0 in a new partition.
	Since        int32
	InSync, Lost bool
	// Eligible says that it has left the ISR, and still has all that is committed (KIP-966).
	Eligible bool
}

func (m *Member) recorded() bool { return m.Dir != [16]byte{} }

func (a *Assignment) member(node int32) Member {
	for _, m := range a.Replicas {
		if m.Node == node {
			return m
		}
	}
	return Member{}
}

func (a *Assignment) inSync() (n int) {
	for i := range a.Replicas {
		if a.Replicas[i].InSync {
			n++
		}
	}
	return n
}

// A Peer is a registered node.
type Peer struct {
	Node   int32
	Epoch  int64 // Its broker epoch.
	Fenced bool
	Addr   string // Of its peer listener.
	Shards int
}

// ShardOf deals a topic's partitions to consecutive shards, from one that its random id
// picks. It is part of the peer protocol: a follower calls the leader's shard by number.
func ShardOf(id engine.LogID, shards int) int {
	return int((uint64(binary.BigEndian.Uint32(id.Topic[12:])) + uint64(uint32(id.Partition))) % uint64(shards))
}

// A Controller takes what replicas ask of the cluster. It may drop or repeat anything,
// and never answers: a replica asks again until its assignment changes.
type Controller interface {
	AlterISR(ISRChange)
	Report(Report)
	// Reachable reports whether a request made now is likely to be decided soon.
	Reachable() bool
}

// An ISRChange is a leader's proposal. Granted or not, it must raise the partition
// epoch if it finds the epochs that it names.
type ISRChange struct {
	ID             engine.LogID
	LeaderEpoch    batch.Epoch
	PartitionEpoch int32
	ISR            []InSync
	// Resign asks that another member lead.
	Resign bool
}

// InSync names a replica exactly, so that a late proposal cannot admit its successor (KIP-903).
type InSync struct {
	Node        int32
	BrokerEpoch int64
	Since       int32
}

// A Report says what has become of this node's log of a partition.
type Report struct {
	ID          engine.LogID
	BrokerEpoch int64
	Since       int32
	State       State
	Dir         [16]byte // With Present and Moved.
	// PartitionEpoch is for Moved, in place of Since.
	PartitionEpoch int32
}

// A State is what a Report says.
type State uint8

const (
	// Present is a log that exists durably and is whole.
	Present State = iota + 1
	// Lost is a log that is missing, damaged or on a failed disk.
	Lost
	// Forget asks for leave to replace a lost log by a new copy.
	Forget
	// Moved asks that an equal log in another directory count from now on. Granted, it must
	// raise the partition epoch, and in any other epoch than the one named it must do nothing.
	Moved
)
