package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"millrace/tools/sim"
)

// A groupStorm is a storm in which members also come, go, pause and change protocol.
type groupStorm struct {
	*storm
	groups []*sim.Group
	// restarts has a way to start each static member again, under its instance id.
	restarts map[*sim.Member]func()
}

func runGroupStorm(t *testing.T, seed uint64, actions int) *groupStorm {
	s := &groupStorm{storm: newStorm(t, seed, quickGroups), restarts: map[*sim.Member]func(){}}
	s.topics = []*sim.Topic{s.CreateTopic("orders", 5, sim.Settings{"internal.segment.bytes": "8192"})}
	s.groups = []*sim.Group{s.NewGroup("a", s.topics[0]), s.NewGroup("b", s.topics[0])}
	compactOffsets(s.Cluster, s.groups[0])
	s.SetTopic(offsetsTopic, "internal.segment.bytes", "8192") // A migration is one batch.
	s.SetTopic(offsetsTopic, "max.compaction.lag.ms", "2000")
	s.rage(actions, slices.Repeat([]func(){s.join, s.join, s.part, s.freeze, s.wait, s.wait, s.settle}, 3)...)
	for _, g := range s.groups {
		g.Join(pick(s.rand, protocols...))
		g.Settle()
		g.CatchUp()
	}
	s.end()
	return s
}

func (s *groupStorm) join() {
	g, protocol := pick(s.rand, s.groups...), pick(s.rand, sim.Eager, sim.Cooperative, sim.Incremental)
	switch s.names++; {
	case len(g.Members) == 4:
	// A static member's successor would not know of a second rebalance that a cooperative one owed.
	case protocol != sim.Cooperative && s.rand.IntN(3) == 0:
		s.joinStatic(g, protocol, fmt.Sprint("instance", s.names))
	default:
		g.Join(protocol)
	}
}

func (s *groupStorm) joinStatic(g *sim.Group, protocol sim.Protocol, instance string) {
	s.restarts[g.Join(protocol, instance)] = func() { s.joinStatic(g, protocol, instance) }
}

func (s *groupStorm) someMember(act func(*sim.Member)) {
	if g := pick(s.rand, s.groups...); len(g.Members) > 0 {
		act(pick(s.rand, g.Members...))
	}
}

func (s *groupStorm) part() {
	s.someMember(func(m *sim.Member) {
		pick(s.rand, m.Kill, m.Leave)()
		if restart := s.restarts[m]; restart != nil && m.Gone() {
			restart()
		}
	})
}

func (s *groupStorm) freeze() {
	s.someMember(func(m *sim.Member) { m.Freeze(time.Duration(s.rand.Int64N(int64(2 * sim.SessionTimeout)))) })
}

func (s *groupStorm) wait() { s.RunFor(time.Duration(s.rand.IntN(1000)) * time.Millisecond) }

func (s *groupStorm) settle() { pick(s.rand, s.groups...).Settle() }

func TestRandomFaultsGiveNoPartitionTwoOwnersAndSkipNoRecord(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) { runGroupStorm(t, seed, 120) })
}

func TestSameSeedGivesSameTraceWithGroups(t *testing.T) {
	wantRepeatable(t, func(t *testing.T, seed uint64) uint64 { return runGroupStorm(t, seed, 60).TraceHash() })
}
