package assignor

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestRangesAreConsecutiveAndTheLongerComeFirst(t *testing.T) {
	eachSeed(t, 300, func(r *rand.Rand) {
		g := randomGroup(r, 12, 5, 30, byChance(r, 0.7))
		targets := g.assign(t, Range)
		for _, topic := range g.topics {
			var inOrder []int32
			subscribers, size := g.subscribers(topic.ID), int(topic.Partitions)
			for i, m := range subscribers {
				got := targets[m][topic.ID]
				if want := size/len(subscribers) + oneIf(i < size%len(subscribers)); len(got) != want {
					t.Errorf("subscriber %d of %d got %v of %d", i, len(subscribers), got, size)
				}
				inOrder = append(inOrder, got...)
			}
			if !slices.IsSorted(inOrder) {
				t.Errorf("the ranges make %v", inOrder)
			}
		}
	})
}

func TestTopicsOfOneSizeAreCutAlike(t *testing.T) {
	for _, target := range newGroup(3, []int32{7, 2, 7}, everything).assign(t, Range) {
		if !slices.Equal(target[topicID(0)], target[topicID(2)]) {
			t.Errorf("a member got %v", target)
		}
	}
}

func TestStaticMembersKeepTheirRangesUnderNewIDs(t *testing.T) {
	want := map[string][]int32{"a": {0, 1}, "b": {2, 3}, "": {4}}
	for _, instances := range [][]string{{"a", "b", ""}, {"", "b", "a"}, {"b", "", "a"}} {
		g, got := newGroup(3, []int32{5}, everything), map[string][]int32{}
		for m, instance := range instances {
			g.members[m].InstanceID = instance
		}
		for m, target := range g.assign(t, Range) {
			got[instances[m]] = target[topicID(0)]
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("in the order %q they got %v", instances, got)
		}
	}
}
