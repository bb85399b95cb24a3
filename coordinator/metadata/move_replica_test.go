package metadata

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

var movedTopic = TopicID{9}

// movedReplica registers node 9, which must get that epoch, and moves its replica from directory 1 to 2.
func movedReplica(epoch int64) []Record {
	return []Record{
		&RegisterBroker{ID: 9, Dirs: []DirID{{1}, {2}}},
		&CreateTopic{Name: "moved", ID: movedTopic, Placement: on([]int32{9})},
		&ReportReplica{Node: 9, BrokerEpoch: epoch, Topic: movedTopic, Dir: DirID{1}},
		&MoveReplica{Node: 9, BrokerEpoch: epoch, Topic: movedTopic, PartitionEpoch: 1, Dir: DirID{2}},
	}
}

func TestAMoveCountsOnlyInItsEpochs(t *testing.T) {
	move := func(brokerEpoch int64, partitionEpoch int32, dir byte) Record {
		return &MoveReplica{Node: 9, BrokerEpoch: brokerEpoch, Topic: movedTopic, PartitionEpoch: partitionEpoch, Dir: DirID{dir}}
	}
	m := after(t, Empty(), movedReplica(1)...)
	if p := m.Topic("moved").Partitions[0]; p.Homes[0] != (Home{DirID{2}, 1}) || p.PartitionEpoch != 2 || p.Leader != 9 || p.LeaderEpoch != 0 {
		t.Errorf("after the move: %+v", p)
	}
	wantRefusal(t, m, move(1, 2, 3), kerr.LogDirNotFound, "")
	wantRefusal(t, m, move(2, 2, 1), kerr.StaleBrokerEpoch, "")

	m = after(t, m, move(1, 2, 1))
	wantRefusal(t, m, move(1, 1, 2), kerr.InvalidUpdateVersion, "") // The first, delivered again.
	m = after(t, m, &ReportReplica{Node: 9, BrokerEpoch: 1, Topic: movedTopic, Since: 1, State: ReplicaLost})
	wantRefusal(t, m, move(1, 4, 2), kerr.ReplicaNotAvailable, "")
}
