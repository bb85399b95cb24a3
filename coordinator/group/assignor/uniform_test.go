package assignor

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func loads(targets []Assignment) []int {
	all := make([]int, len(targets))
	for m, target := range targets {
		for _, partitions := range target {
			all[m] += len(partitions)
		}
	}
	return all
}

// A score is better with fewer squares, and then with more kept.
type score struct{ squares, kept int }

func squares(loads []int) (sum int) {
	for _, load := range loads {
		sum += load * load
	}
	return sum
}

func (g group) score(targets []Assignment) score {
	s := score{squares: squares(loads(targets))}
	for m, target := range targets {
		for id, partitions := range target {
			for _, p := range partitions {
				s.kept += oneIf(slices.Contains(g.members[m].Current[id], p))
			}
		}
	}
	return s
}

// bestScore tries every assignment.
func (g group) bestScore() score {
	best, loads := score{squares: math.MaxInt}, make([]int, len(g.members))
	var place func(topics []Topic, p int32, kept int)
	place = func(topics []Topic, p int32, kept int) {
		if len(topics) == 0 {
			if s := (score{squares(loads), kept}); cmp.Or(s.squares-best.squares, best.kept-s.kept) < 0 {
				best = s
			}
			return
		}
		subscribers := g.subscribers(topics[0].ID)
		if p == topics[0].Partitions || len(subscribers) == 0 {
			place(topics[1:], 0, kept)
			return
		}
		for _, m := range subscribers {
			loads[m]++
			place(topics, p+1, kept+oneIf(slices.Contains(g.members[m].Current[topics[0].ID], p)))
			loads[m]--
		}
	}
	place(g.topics, 0, 0)
	return best
}

func TestNoAssignmentIsMoreEvenOrAsEvenWithFewerMoves(t *testing.T) {
	eachSeed(t, 2000, func(r *rand.Rand) {
		g := randomGroup(r, 5, 5, 2, byChance(r, 0.5))
		if r.IntN(2) == 0 {
			g = randomGroup(r, 3, 3, 4, byChance(r, 0.7))
		}
		targets := g.assign(t, Uniform)
		if got, want := g.score(targets), g.bestScore(); got != want {
			t.Errorf("%v gives %v, which scores %+v; the best is %+v", g, targets, got, want)
		}
	})
}

func TestJoinAndLeaveMoveOnlyThatMembersPartitions(t *testing.T) {
	eachSeed(t, 200, func(r *rand.Rand) {
		g := randomGroup(r, 60, 5, 100, everything)
		g = g.with(g.assign(t, Uniform))
		gone := r.IntN(len(g.members))
		without := group{slices.Delete(slices.Clone(g.members), gone, gone+1), g.topics}
		targets := without.assign(t, Uniform)
		if kept, had := without.score(targets).kept, without.held(); kept != had {
			t.Errorf("after a leave the others kept %d of %d", kept, had)
		}

		g = g.with(slices.Insert(targets, gone, nil))
		targets = g.assign(t, Uniform)
		all := loads(targets)
		if slices.Max(all)-slices.Min(all) > 1 || all[gone] != slices.Min(all) {
			t.Errorf("after member %d joined the loads are %v", gone, all)
		}
		if moved := g.held() - g.score(targets).kept; len(all) > 1 && moved != all[gone] {
			t.Errorf("%d moved, to give the new member %d", moved, all[gone])
		}
	})
}

func (g group) held() (sum int) {
	for _, member := range g.members {
		sum += loads([]Assignment{member.Current})[0]
	}
	return sum
}

func TestSettledGroupStaysAsItIs(t *testing.T) {
	eachSeed(t, 200, func(r *rand.Rand) {
		g := randomGroup(r, 40, 12, 40, byChance(r, r.Float64()))
		targets := g.assign(t, Uniform)
		if again := g.with(targets).assign(t, Uniform); !reflect.DeepEqual(again, targets) {
			t.Errorf("%v became %v", targets, again)
		}
	})
}

func TestLargeGroupWithManySubscriptionsIsEven(t *testing.T) {
	eachSeed(t, 4, func(r *rand.Rand) {
		g := newGroup(500, slices.Repeat([]int32{21}, 100), byChance(r, 0.1+r.Float64()/2))
		first := Uniform(g.members[:250], g.topics)
		all := loads(g.with(append(first, make([]Assignment, 250)...)).assign(t, Uniform))
		if slices.Min(all) != 4 || slices.Max(all) != 5 {
			t.Errorf("the loads run from %d to %d", slices.Min(all), slices.Max(all))
		}
	})
}

func TestSearchThatIsCutShortLeavesAValidAssignment(t *testing.T) {
	eachSeed(t, 200, func(r *rand.Rand) {
		budget := r.IntN(1000)
		randomGroup(r, 20, 12, 40, byChance(r, 0.2)).assign(t, func(members []Member, topics []Topic) []Assignment {
			p := newPlan(members, topics)
			p.levelAll()
			p.exchange(budget)
			p.deal()
			return p.assignments(p.owners, len(members))
		})
	})
}

func TestEachTopicIsSpreadOverTheMembers(t *testing.T) {
	g := newGroup(2, []int32{4, 4}, everything)
	joined := g.with(append(Uniform(g.members[:1], g.topics), nil))
	for _, target := range append(g.assign(t, Uniform), joined.assign(t, Uniform)...) {
		if len(target[topicID(0)]) != 2 || len(target[topicID(1)]) != 2 {
			t.Errorf("a member got %v", target)
		}
	}
}
