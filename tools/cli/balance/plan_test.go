package balance

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// gone holds replicas and is not listed.
const gone = 99

func drawCluster(t *rapid.T, maxNodes, maxPartitions int) ([]Node, []Partition) {
	nodes, ids := make([]Node, rapid.IntRange(1, maxNodes).Draw(t, "nodes")), []int32{gone}
	racks := []string{"", "a", "b", "c"}[:rapid.IntRange(1, 4).Draw(t, "racks")]
	for i := range nodes {
		nodes[i] = Node{ID: int32(10 - i), Rack: rapid.SampledFrom(racks).Draw(t, "rack")}
		ids = append(ids, nodes[i].ID)
	}
	partitions := make([]Partition, rapid.IntRange(0, maxPartitions).Draw(t, "partitions"))
	for i := range partitions {
		partitions[i] = Partition{
			Topic:    rapid.SampledFrom([]string{"x", "y"}).Draw(t, "topic"),
			Replicas: rapid.SliceOfNDistinct(rapid.SampledFrom(ids), 1, min(4, len(ids)), rapid.ID).Draw(t, "replicas"),
			Factor:   rapid.IntRange(1, min(4, len(nodes))).Draw(t, "factor"),
		}
	}
	return nodes, partitions
}

func squares[K comparable](counts map[K]int) (sum int) {
	for _, n := range counts {
		sum += n * n
	}
	return sum
}

// score is lower for a better plan: crowding in racks, then uneven load, then moves.
func score(nodes []Node, before, after [][]int32) []int {
	crowding, moves, load := 0, 0, map[int32]int{}
	for i, ids := range after {
		racks := map[string]int{}
		for _, n := range nodes {
			if slices.Contains(ids, n.ID) {
				racks[n.Rack]++
				load[n.ID]++
				if !slices.Contains(before[i], n.ID) {
					moves++
				}
			}
		}
		crowding += squares(racks)
	}
	return []int{crowding, squares(load), moves}
}

// bestScore tries every way to give each partition one of its choices.
func bestScore(nodes []Node, before [][]int32, choices [][][]int32, chosen [][]int32) (best []int) {
	if len(chosen) == len(choices) {
		return score(nodes, before, chosen)
	}
	for _, choice := range choices[len(chosen)] {
		if s := bestScore(nodes, before, choices, append(chosen, choice)); best == nil || slices.Compare(s, best) < 0 {
			best = s
		}
	}
	return best
}

func subsets(nodes []Node, size int) (sets [][]int32) {
	for mask := range uint(1) << len(nodes) {
		if bits.OnesCount(mask) != size {
			continue
		}
		var set []int32
		for i, n := range nodes {
			if mask&(1<<i) != 0 {
				set = append(set, n.ID)
			}
		}
		sets = append(sets, set)
	}
	return sets
}

func TestNoPlanIsBetter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, partitions := drawCluster(t, 5, 4)
		plan, err := Even(nodes, partitions)
		if err != nil {
			t.Fatal(err)
		}
		var before, ledBefore, led [][]int32
		var choices, leaderChoices [][][]int32
		for i, p := range partitions {
			before, choices = append(before, p.Replicas), append(choices, subsets(nodes, p.Factor))
			ledBefore, led = append(ledBefore, p.Replicas[:1]), append(led, plan[i][:1])
			leaderChoices = append(leaderChoices, slices.Collect(slices.Chunk(plan[i], 1)))
		}
		if got, want := score(nodes, before, plan), bestScore(nodes, before, choices, nil); !slices.Equal(got, want) {
			t.Fatalf("the replicas of %v score %v, and the best %v", plan, got, want)
		}
		if got, want := score(nodes, ledBefore, led), bestScore(nodes, ledBefore, leaderChoices, nil); !slices.Equal(got, want) {
			t.Fatalf("the leaders of %v score %v, and the best %v", plan, got, want)
		}
	})
}

func wantWhole(t *rapid.T, p Partition, replicas []int32) {
	if distinct := slices.Compact(slices.Sorted(slices.Values(replicas))); len(distinct) != p.Factor || len(replicas) != p.Factor || slices.Contains(replicas, gone) {
		t.Fatalf("%+v was given %v", p, replicas)
	}
}

func TestASecondPlanChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, partitions := drawCluster(t, 9, 80)
		first, err := Even(nodes, partitions)
		if err != nil {
			t.Fatal(err)
		}
		for i := range partitions {
			wantWhole(t, partitions[i], first[i])
			partitions[i].Replicas = first[i]
		}
		if second, err := Even(nodes, partitions); err != nil || !slices.EqualFunc(first, second, slices.Equal) {
			t.Fatalf("%v became %v, %v", first, second, err)
		}
	})
}

func TestFillMovesOnlyWhatHasNoNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, partitions := drawCluster(t, 9, 40)
		nodes[0].Down = rapid.Bool().Draw(t, "down")
		for i := range partitions {
			partitions[i].Factor = len(partitions[i].Replicas)
		}
		plan, err := Fill(nodes, partitions)
		short := slices.ContainsFunc(partitions, func(p Partition) bool {
			return p.Factor > len(nodes) || p.Factor == len(nodes) && nodes[0].Down && !slices.Contains(p.Replicas, nodes[0].ID)
		})
		if _, refused := errors.AsType[*ShortageError](err); refused != short {
			t.Fatalf("got %v", err)
		}
		for i, replicas := range plan {
			p := partitions[i]
			wantWhole(t, p, replicas)
			moved := slices.ContainsFunc(p.Replicas, func(id int32) bool { return id != gone && !slices.Contains(replicas, id) })
			burdened := nodes[0].Down && slices.Contains(replicas, nodes[0].ID) && !slices.Contains(p.Replicas, nodes[0].ID)
			if moved || burdened || p.Replicas[0] != gone && replicas[0] != p.Replicas[0] {
				t.Fatalf("%v became %v", p.Replicas, replicas)
			}
		}
	})
}

func TestGrowingSpreadsEachTopic(t *testing.T) {
	sizes := map[string]int{"offsets": 51, "orders": 12, "users": 3}
	for _, factor := range []int{1, 3} {
		var partitions []Partition
		for _, topic := range []string{"offsets", "orders", "users"} {
			partitions = append(partitions, slices.Repeat([]Partition{{topic, []int32{1}, factor}}, sizes[topic])...)
		}
		plan, err := Even([]Node{{ID: 1}, {ID: 2}, {ID: 3}}, partitions)
		if err != nil {
			t.Fatal(err)
		}
		leads := map[string]int{}
		for i, replicas := range plan {
			leads[fmt.Sprint(partitions[i].Topic, replicas[0])]++
		}
		for topic, size := range sizes {
			for node := 1; node <= 3; node++ {
				if got := leads[fmt.Sprint(topic, node)]; got != size/3 {
					t.Errorf("with %d replicas, node %d leads %d of the %d partitions of %s", factor, node, got, size, topic)
				}
			}
		}
	}
}

func TestASmallTopicDoesNotSkewALargerOne(t *testing.T) {
	partitions := append([]Partition{{"offsets", []int32{1, 2, 3}, 3}, {"offsets", []int32{1, 3, 2}, 3}}, slices.Repeat([]Partition{{"orders", []int32{1}, 3}}, 6)...)
	plan, err := Even([]Node{{ID: 1}, {ID: 2}, {ID: 3}}, partitions)
	if err != nil {
		t.Fatal(err)
	}
	leads := map[int32]int{}
	for _, replicas := range plan[2:] {
		leads[replicas[0]]++
	}
	if leads[1] != 2 || leads[2] != 2 || leads[3] != 2 {
		t.Errorf("got %v", plan)
	}
}

func BenchmarkDoublingALargeCluster(b *testing.B) {
	nodes, partitions := make([]Node, 24), make([]Partition, 30_000)
	for i := range nodes {
		nodes[i] = Node{ID: int32(i), Rack: fmt.Sprint(i % 3)}
	}
	for i := range partitions {
		partitions[i] = Partition{fmt.Sprint(i / 100), []int32{int32(i % 12), int32((i + 1) % 12), int32((i + 2) % 12)}, 3}
	}
	for b.Loop() {
		if _, err := Even(nodes, partitions); err != nil {
			b.Fatal(err)
		}
	}
}
