package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

func forEachProtocol(t *testing.T, story func(t *testing.T, seed uint64, protocol sim.Protocol)) {
	for _, protocol := range protocols {
		t.Run(string(protocol), func(t *testing.T) {
			sim.Seeds(t, 2, func(t *testing.T, seed uint64) { story(t, seed, protocol) })
		})
	}
}

// settled joins n members, and waits until they share the partitions.
func settled(g *sim.Group, protocol sim.Protocol, n int) []*sim.Member {
	for range n {
		g.Join(protocol)
	}
	g.Settle()
	return slices.Clone(g.Members)
}

func produceToAll(c *sim.Cluster, partitions []*sim.Partition) {
	for _, p := range partitions {
		p.Produce(sim.AcksAll, c.Values(3, 10)...)
	}
}

// took is the virtual time that a story takes.
func took(c *sim.Cluster, story func()) time.Duration {
	began := c.Elapsed()
	story()
	return c.Elapsed() - began
}

func TestEachGroupGetsEveryRecordOnceWhileMembersComeAndGo(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, two, ps := newGroup(t, seed)
		four := c.NewGroup("shipping", ps[0].Topic())
		settled(two, protocol, 2)
		for range 4 {
			produceToAll(c, ps)
			settled(four, protocol, 1)
		}
		four.Members[0].Leave()
		produceToAll(c, ps)
		for _, g := range []*sim.Group{two, four} {
			g.CatchUp()
			want(t, "records read", g.Read, 60)
			want(t, "records read again", g.Repeats, 0)
		}
	})
}

func TestOthersTakeOverFromAKilledMember(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, g, ps := newGroup(t, seed)
		members := settled(g, protocol, 3)
		produceToAll(c, ps)
		c.RunFor(time.Duration(c.Rand().Int64N(int64(2 * sim.HeartbeatInterval))))
		pick(c.Rand(), members...).Kill()
		produceToAll(c, ps)
		wait := took(c, g.Settle)
		want(t, fmt.Sprint("a takeover after ", wait, " is about one session"), (wait-sim.SessionTimeout).Abs() < 2*time.Second, true)
		g.CatchUp()
		want(t, "distinct records read", g.Read-g.Repeats, 24)
	})
}

func TestMemberThatWasPausedPastItsSessionIsFenced(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, g, ps := newGroup(t, seed)
		sleeper := settled(g, protocol, 1)[0]
		produceToAll(c, ps)
		c.RunUntil("it to read", func() bool { return g.Read > 0 })
		sleeper.Freeze(3 * sim.SessionTimeout) // It wakes with offsets to commit.
		g.Join(protocol)
		produceToAll(c, ps)
		g.CatchUp()
		c.RunUntil("it to learn that it is out", func() bool { return sleeper.Losses > 0 })
		want(t, "the offsets", fmt.Sprint(g.Offsets()), "[6 6 6 6]")
		g.Settle()
	})
}

func TestStableGroupSurvivesARestartWithoutRebalancing(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, g, ps := newGroup(t, seed, eagerCleaner)
		compactOffsets(c, g)
		members := settled(g, protocol, 3)
		c.RunFor(time.Second)
		state := func() (text string) {
			for _, m := range members {
				text += fmt.Sprintln(m.Changes, m.Losses, m.Partitions())
			}
			return text
		}
		before := state()
		for _, ending := range endings {
			ending.end(c.Broker())
			c.RunFor(sim.SessionTimeout + time.Second) // The time that it is down does not count.
			c.Broker().Shards = 1 + c.Rand().IntN(3)
			c.Broker().Start()
			produceToAll(c, ps)
			c.RunFor(sim.SessionTimeout + time.Second)
			want(t, "the members after a "+ending.name, state(), before)
		}
		want(t, "records read", g.Read, 36)
	})
}

func TestMemberThatDiedWhileTheBrokerWasDownIsExpired(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, g, _ := newGroup(t, seed)
		settled(g, protocol, 2)[0].Kill()
		cutAndRestart(c.Broker())
		g.Settle()
		want(t, "members", g.Status().Members, 1)
	})
}

func TestStaticMemberComesBackWithoutARebalance(t *testing.T) {
	c, g, _ := newGroup(t, 0)
	old, other := g.Join(sim.Eager, "one"), g.Join(sim.Eager, "two")
	g.Settle()
	changes := other.Changes
	for _, ending := range endings {
		old.Kill()
		successor := g.Join(sim.Eager, "one")
		g.Settle()
		want(t, "the successor's partitions", fmt.Sprint(successor.Partitions()), fmt.Sprint(old.Partitions()))
		ending.restart(c.Broker())
		c.RunFor(sim.SessionTimeout + time.Second)
		want(t, "rebalances and losses", other.Changes+successor.Losses, changes)
		old = successor
	}
}

func TestRebalanceEndsWhenTheMemberThatItWaitsForLeaves(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, seed uint64, protocol sim.Protocol) {
		c, g, _ := newGroup(t, seed)
		slow := settled(g, protocol, 1)[0]
		slow.Freeze(time.Second)
		slow.Leave()
		g.Join(protocol)
		c.RunUntil("it to leave", slow.Gone)
		want(t, "the rebalance ended at once", took(c, g.Settle) < 3*sim.HeartbeatInterval+time.Second, true)
	})
}

// takeID gets a member id that the group then expects to join.
func takeID(t *testing.T, g *sim.Group) string {
	t.Helper()
	answer, err := g.Ask(g.JoinRequest(""))
	wantErr(t, "a first join", err, kerr.MemberIDRequired)
	return answer.(*kmsg.JoinGroupResponse).MemberID
}

func TestMemberThatTookAnIDAndVanishedHoldsUpARebalanceForOneSession(t *testing.T) {
	c, g, _ := newGroup(t, 0)
	settled(g, sim.Eager, 1)
	id := takeID(t, g)
	g.Join(sim.Eager)
	wantAbout(t, "the rebalance", took(c, g.Settle)+10*time.Millisecond, sim.SessionTimeout)
	_, err := g.Ask(g.JoinRequest(id))
	wantErr(t, "its late join", err, kerr.UnknownMemberID)
}

func TestStopDoesNotWaitForParkedJoins(t *testing.T) {
	c, g, _ := newGroup(t, 0)
	settled(g, sim.Eager, 1)[0].Freeze(sim.SessionTimeout)
	joins := []*sim.Attempt{g.Start(g.JoinRequest(takeID(t, g))), g.Start(g.JoinRequest(takeID(t, g)))}
	c.RunFor(500 * time.Millisecond)
	want(t, "the group", g.Status(), sim.Status{Type: "classic", State: "PreparingRebalance", Members: 3})

	want(t, "the stop was prompt", took(c, c.Broker().Stop) < time.Second, true)
	for _, join := range joins {
		want(t, "the client is sent to look again", sim.Unsure(g.Await(join)), true)
	}
	c.Broker().Start()
	c.RunFor(sim.SessionTimeout)
	g.Settle()
}

func TestLiveGroupMovesToTheNewProtocolAndBack(t *testing.T) {
	for _, classic := range protocols[:2] {
		t.Run(string(classic), func(t *testing.T) {
			c, g, ps := newGroup(t, 0, eagerCleaner)
			compactOffsets(c, g)
			roll := func(to sim.Protocol, groupType string) {
				for _, old := range slices.Clone(g.Members) {
					produceToAll(c, ps)
					old.Leave()
					c.RunUntil("it to leave", old.Gone)
					settled(g, to, 1)
					g.CatchUp()
					cutAndRestart(c.Broker())
					g.Settle()
				}
				c.RunFor(2 * time.Second)
				want(t, "the group", g.Status(), sim.Status{Type: groupType, State: "Stable", Members: 3})
			}
			settled(g, classic, 3)
			roll(sim.Incremental, "consumer")
			roll(classic, "classic")
			want(t, "records read", g.Read, 72)
		})
	}
}
