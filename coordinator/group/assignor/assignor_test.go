package assignor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"millrace/coordinator/metadata"
)

// A group is an assignor's input.
type group struct {
	members []Member
	topics  []Topic
}

func topicID(n int) metadata.TopicID { return metadata.TopicID{byte(n >> 8), byte(n), 1} }

// newGroup has topics of these sizes. subscribes says which of them each member wants.
func newGroup(members int, sizes []int32, subscribes func(member, topic int) bool) group {
	var g group
	for t, size := range sizes {
		g.topics = append(g.topics, Topic{topicID(t), size})
	}
	for m := range members {
		member := Member{ID: fmt.Sprintf("member-%04d", m)}
		for t := range sizes {
			if subscribes(m, t) {
				member.Topics = append(member.Topics, topicID(t))
			}
		}
		g.members = append(g.members, member)
	}
	return g
}

func everything(int, int) bool { return true }

func byChance(r *rand.Rand, p float64) func(int, int) bool {
	return func(int, int) bool { return r.Float64() < p }
}

// randomGroup has targets that are uneven and stale: some partitions have no owner, or
// do not exist, or belong to a member that does not subscribe to them.
func randomGroup(r *rand.Rand, members, topics int, size int32, subscribes func(int, int) bool) group {
	sizes := make([]int32, 1+r.IntN(topics))
	for t := range sizes {
		sizes[t] = 1 + r.Int32N(size)
	}
	g := newGroup(1+r.IntN(members), sizes, subscribes)
	for m := range g.members {
		g.members[m].Current = Assignment{}
	}
	for t, size := range slices.Concat(sizes, []int32{2}) {
		for p := int32(-1); p <= size; p++ {
			if m := r.IntN(1 + r.IntN(len(g.members)+1)); m < len(g.members) {
				g.members[m].Current[topicID(t)] = append(g.members[m].Current[topicID(t)], p)
			}
		}
	}
	return g
}

// with returns the group after its members have taken these targets.
func (g group) with(targets []Assignment) group {
	g.members = slices.Clone(g.members)
	for m := range g.members {
		g.members[m].Current = targets[m]
	}
	return g
}

func (g group) clone() group {
	g.members, g.topics = slices.Clone(g.members), slices.Clone(g.topics)
	for m := range g.members {
		member := &g.members[m]
		member.Topics, member.Current = slices.Clone(member.Topics), maps.Clone(member.Current)
		for id, partitions := range member.Current {
			member.Current[id] = slices.Clone(partitions)
		}
	}
	return g
}

func (g group) subscribers(id metadata.TopicID) []int {
	var all []int
	for m, member := range g.members {
		if slices.Contains(member.Topics, id) {
			all = append(all, m)
		}
	}
	return all
}

// assign runs an assignor, and checks what every assignor promises.
func (g group) assign(t *testing.T, assignor Func) []Assignment {
	t.Helper()
	before := g.clone()
	targets := assignor(g.members, g.topics)
	if !reflect.DeepEqual(g, before) {
		t.Fatalf("it changed its input from %v to %v", before, g)
	}
	slices.Reverse(before.topics)
	if again := assignor(before.members, before.topics); !reflect.DeepEqual(targets, again) {
		t.Fatalf("%v gave %v and then %v", g, targets, again)
	}
	given := map[metadata.TopicID][]int32{}
	for m, member := range g.members {
		for id, partitions := range targets[m] {
			if !slices.Contains(member.Topics, id) || len(partitions) == 0 || !slices.IsSorted(partitions) {
				t.Fatalf("%v got %v of %v", member, partitions, id)
			}
			given[id] = append(given[id], partitions...)
		}
	}
	for _, topic := range g.topics {
		var want []int32
		for p := range topic.Partitions * int32(min(1, len(g.subscribers(topic.ID)))) {
			want = append(want, p)
		}
		if slices.Sort(given[topic.ID]); !slices.Equal(given[topic.ID], want) {
			t.Fatalf("of %v it gave out %v", topic, given[topic.ID])
		}
	}
	return targets
}

// eachSeed checks a property on so many random streams.
func eachSeed(t *testing.T, seeds uint64, check func(*rand.Rand)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Log("seed", seed)
		}
	}()
	for ; seed < seeds && !t.Failed(); seed++ {
		check(rand.New(rand.NewPCG(seed, 0)))
	}
}

func TestEveryPartitionGoesToOneSubscriber(t *testing.T) {
	for _, name := range []string{"uniform", "range"} {
		group{}.assign(t, Named(name))
		newGroup(0, []int32{3}, everything).assign(t, Named(name))
		newGroup(3, nil, everything).assign(t, Named(name))
		eachSeed(t, 300, func(r *rand.Rand) {
			g := randomGroup(r, 20, 8, 30, byChance(r, r.Float64()))
			g.members[0].Current = g.members[len(g.members)-1].Current // Two claim the same.
			g.assign(t, Named(name))
		})
	}
	if Named("sticky") != nil {
		t.Error("an unknown name has an assignor")
	}
}

// BenchmarkAssign has 500 members and 2,000 partitions, from nothing and after one joins.
func BenchmarkAssign(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	hundred := slices.Repeat([]int32{20}, 100)
	for _, c := range []struct {
		name string
		group
	}{
		{"1 topic", newGroup(500, []int32{2000}, everything)},
		{"100 topics", newGroup(500, hundred, everything)},
		{"5 of 100 topics", newGroup(500, hundred, byChance(r, 0.05))},
		{"50 of 100 topics", newGroup(500, hundred, byChance(r, 0.5))},
		{"a chain of topics", newGroup(500, hundred, func(m, t int) bool { return t == m*m/2500 || t == m*m/2500+1 })},
	} {
		for _, name := range []string{"uniform", "range"} {
			assignor := Named(name)
			run := func(when string, g group) {
				b.Run(name+"/"+c.name+"/"+when, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						assignor(g.members, g.topics)
					}
				})
			}
			run("new", c.group)
			run("join", c.with(append(assignor(c.members[:499], c.topics), nil)))
		}
	}
}
