package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
)

// unevenness is the greatest difference between two brokers in what they lead, in
// what they hold, and in what they would take over from any one broker.
func (p testPlanner) unevenness() (leads, replicas, successions int) {
	width := func(counts []int) int { return slices.Max(counts) - slices.Min(counts) }
	var led, held []int
	for b := range p.Brokers() {
		led, held = append(led, b.Preferred()), append(held, b.Replicas())
		var heirs []int
		for other := range p.Brokers() {
			if other.ID != b.ID {
				heirs = append(heirs, p.Successions(b.ID, other.ID))
			}
		}
		successions = max(successions, width(heirs))
	}
	return width(led), width(held), successions
}

func TestPlacementIsEvenHoweverPartitionsArrive(t *testing.T) {
	for way, add := range map[string]func(p testPlanner, n, factor int){
		"one topic": func(p testPlanner, n, factor int) { p.create("t", n, factor) },
		"a topic each": func(p testPlanner, n, factor int) {
			for i := range n {
				p.create(fmt.Sprint(i), 1, factor)
			}
		},
		"one by one": func(p testPlanner, n, factor int) {
			for p.create("t", 1, factor); len(p.Topic("t").Partitions) < n; {
				p.want(AddPartitions{Name: "t", Total: int32(len(p.Topic("t").Partitions) + 1)}, nil)
			}
		},
	} {
		for brokers := 2; brokers <= 7; brokers++ {
			for factor := 1; factor <= min(brokers, 4); factor++ {
				for _, n := range []int{1, 2, brokers, 2*brokers + 1, 12, 50, 100} {
					p := newTestPlanner(t, strings.Repeat("a", brokers))
					add(p, n, factor)
					if leads, replicas, successions := p.unevenness(); leads > 1 || replicas > 2 || successions > 1 {
						t.Errorf("%s, %d x %d on %d brokers: leads differ by %d, replicas by %d, successions by %d", way, n, factor, brokers, leads, replicas, successions)
					}
				}
			}
		}
	}
}

func TestReplicasSpreadOverRacks(t *testing.T) {
	for racks, want := range map[string]int{"aabbcc": 3, "abcabcabc": 3, "aaabc": 3, "aaaab": 2, "abcd": 3} {
		p := newTestPlanner(t, racks)
		for _, partition := range p.create("orders", 36, 3) {
			used := map[byte]bool{}
			for _, node := range partition.Replicas {
				used[racks[node-1]] = true
			}
			if len(used) != want {
				t.Errorf("%s: replicas %v", racks, partition.Replicas)
			}
		}
		leads, replicas, _ := p.unevenness()
		if equalRacks := !strings.HasPrefix(racks, "aaa"); leads > 1 || equalRacks && replicas > 2 {
			t.Errorf("%s: leads differ by %d, replicas by %d", racks, leads, replicas)
		}
	}
}

func TestNewBrokerGetsOnlyItsShareOfALargeTopic(t *testing.T) {
	p := newTestPlanner(t, "aaa")
	p.create("old", 30, 3)
	p.register(4, "a")
	p.create("new", 12, 2)
	if b, _ := p.Broker(4); b.Preferred() != 3 || b.Replicas() != 6 {
		t.Errorf("it leads %d and holds %d", b.Preferred(), b.Replicas())
	}
}

func TestFencedBrokersOnlyFillUp(t *testing.T) {
	p := newTestPlanner(t, "abb")
	p.fence(1)
	for factor, last := range map[int]int{2: -1, 3: 2} {
		for _, got := range p.create(fmt.Sprint(factor), 6, factor) {
			if slices.Index(got.Replicas, 1) != last || len(got.ISR) != 2 || got.Leader != got.Replicas[0] {
				t.Errorf("got %+v", got)
			}
		}
	}
	p.want(CreateTopic{Name: "x", Partitions: 1, ReplicationFactor: 4}, kerr.InvalidReplicationFactor)
	p.fence(2)
	p.fence(3)
	p.want(CreateTopic{Name: "x", Partitions: 1, ReplicationFactor: 1}, kerr.InvalidReplicationFactor)
}

func TestFullBrokersArePassedOver(t *testing.T) {
	p := newTestPlanner(t, "aa")
	p.given(map[string]string{"max.partitions": "4"})
	p.want(CreateTopic{Name: "x", Partitions: Default, ReplicationFactor: Default, Assignments: []Assignment{{0, []int32{1}}, {1, []int32{1}}}}, nil)
	p.want(CreateTopic{Name: "y", Partitions: 7, ReplicationFactor: 1}, kerr.PolicyViolation)
	p.create("y", 6, 1)
}

func TestPartitionsAreAddedBesideAReassignment(t *testing.T) {
	p := newTestPlanner(t, "aaaa")
	p.create("orders", 1, 2)
	p.want(Reassign{Topic: "orders", Replicas: []int32{3, 4}}, nil)
	p.want(AddPartitions{Name: "orders", Total: 2, Replicas: [][]int32{{1, 2, 3, 4}}}, kerr.InvalidReplicaAssignment)
	p.want(AddPartitions{Name: "orders", Total: 2}, nil)
	if got := p.Topic("orders").Partitions; !got[0].Reassigning() || !slices.Equal(got[1].Replicas, []int32{1, 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestTopicsWaitForTheFounders(t *testing.T) {
	p := newTestPlanner(t, "aa")
	p.voters = 3
	p.record(p.votersChanged(3)...)
	changes := []CreateTopic{{Name: "orders", Partitions: 1, ReplicationFactor: Default}, offsetsTopic(1)}
	for _, change := range changes {
		p.want(change, kerr.NotController)
	}
	p.register(3, "a")
	for _, change := range changes {
		p.want(change, nil)
		if topic := p.Topic(change.Name); topic.ReplicationFactor() != 3 || p.MinInSync(topic, &topic.Partitions[0]) != 2 {
			t.Errorf("got %+v", topic)
		}
	}
}

func offsetsTopic(partitions int32) CreateTopic {
	return CreateTopic{Name: metadata.OffsetsTopic, Partitions: partitions, ReplicationFactor: Default, internal: true}
}
