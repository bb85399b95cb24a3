package metadata

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

var mirrorID = TopicID{0xee}

// rewoundMirror follows records that have registered broker 1.
func rewoundMirror() []Record {
	return []Record{
		&CreateTopic{
			Name: "mirror", ID: mirrorID, Placement: Placement{Replicas: [][]int32{{1}}, Limit: 100},
			Settings: settings.Values{settings.MirrorStateName: string(settings.Sealed)},
		},
		&RewindPartition{Topic: mirrorID, Offset: 50},
	}
}

func TestRewindsAreKeptUntilADeeperOneAndWithinABound(t *testing.T) {
	m := after(t, after(t, Empty(), &RegisterBroker{ID: 1}), rewoundMirror()...)
	partition := func() Partition { return m.TopicByID(mirrorID).Partitions[0] }
	rewind := func(offset int64) {
		m = after(t, m, &RewindPartition{Topic: mirrorID, LeaderEpoch: partition().LeaderEpoch, Offset: offset})
	}
	rewind(70)
	rewind(60)
	restored, err := Restore(m.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	if got := restored.TopicByID(mirrorID).Partitions[0].Rewinds; !slices.Equal(got, []Rewind{{1, 50}, {3, 60}}) {
		t.Errorf("got %v", got)
	}
	if err := m.Edit().Apply(&RewindPartition{Topic: mirrorID, LeaderEpoch: 2}); err == nil || err.Kind != kerr.FencedLeaderEpoch {
		t.Errorf("a late rewind got %v", err)
	}
	for i := range int64(2 * maxRewinds) {
		rewind(100 + i)
	}
	if got := partition().Rewinds; len(got) != maxRewinds || got[maxRewinds-1].Epoch != partition().LeaderEpoch {
		t.Errorf("got %v", got)
	}
}

func TestEachClusterHasProducerIDsOfItsOwn(t *testing.T) {
	m := after(t, Empty(), &RegisterBroker{ID: 1})
	east, west := m.FreeProducerID("east"), m.FreeProducerID("west")
	if min(east, west) < 1<<32 || max(east, west) >= 1<<53 || max(east-west, west-east) < 1<<32 {
		t.Fatalf("the ranges start at %d and %d", east, west)
	}
	b, _ := m.Broker(1)
	reserve := &ReserveProducerIDs{Node: 1, BrokerEpoch: b.Epoch, First: east, Count: 10}
	if m = after(t, m, reserve); m.FreeProducerID("east") != east+10 || m.Edit().Apply(reserve) == nil {
		t.Errorf("after 10 from %d, the next is %d, or they can be reserved again", east, m.FreeProducerID("east"))
	}
}
