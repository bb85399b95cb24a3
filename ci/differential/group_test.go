package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A group is clients of either protocol that share a group id, and what Kafka last said of them.
type group struct {
	*sequence
	id           string
	protocolType string
	classics     []*classic
	consumers    []*consumer

	asClassic  kmsg.DescribeGroupsResponseGroup
	asConsumer kmsg.ConsumerGroupDescribeResponseGroup
	leader     string // The client id of the classic group's leader.
}

// The range assignor goes by the order of member ids. Those that a scenario makes up
// begin with a tilde, and so come after any that a broker does.
const stranger = "~stranger"

// An identity is who a request claims to come from.
type identity struct {
	member   string
	instance *string
	epoch    int32 // Or generation.
}

// newGroup makes about a third of its clients static.
func newGroup(s *sequence, name string, classics, consumers int) *group {
	g := &group{sequence: s, id: s.prefix + name, protocolType: "consumer"}
	instance := func(name string) *string { return pick(s, nil, nil, new("host-"+name)) }
	for i := range classics {
		name := fmt.Sprint("c", i)
		g.classics = append(g.classics, &classic{group: g, name: name, identity: identity{instance: instance(name), epoch: -1}})
	}
	for i := range consumers {
		name := fmt.Sprint("m", i)
		g.consumers = append(g.consumers, &consumer{group: g, name: name, identity: identity{instance: instance(name)}})
	}
	g.observe()
	return g
}

func (s *sequence) createGroupTopics() {
	s.create(newTopic("a", 5), newTopic("b", 2), newTopic("c", 1))
}

// playClassic has four members join, sync, beat and leave in any order.
func playClassic(s *sequence) {
	s.createGroupTopics()
	g := newGroup(s, "g", 4, 0)
	g.protocolType = pick(s, "consumer", "consumer", "connect")
	g.play(250, g.stepClassic)
}

// playConsumer does the same with the protocol of KIP-848, while topics change.
func playConsumer(s *sequence) {
	s.createGroupTopics()
	g := newGroup(s, "g", 0, 3)
	g.play(250, g.stepConsumer)
}

// playMigration mixes the protocols, so that a live group changes from one to the other.
func playMigration(s *sequence) {
	s.createGroupTopics()
	g := newGroup(s, "g", 1+s.IntN(2), 1+s.IntN(2))
	if len(g.classics) > 1 { // Two ids that the broker made up would be in any order.
		g.classics[1].instance = new("host-c1")
	}
	for range 3 {
		g.play(20, g.stepClassic)
		g.play(30, g.stepClassic, g.stepConsumer)
		for _, c := range g.consumers {
			g.calm()
			c.leave()
			g.observe()
		}
	}
}

// calm has every client behave for long enough that the group is likely to be stable.
func (g *group) calm() {
	for range 3 {
		for _, c := range g.classics {
			c.proceed()
			g.observe()
		}
		for _, c := range g.consumers {
			if c.epoch > 0 {
				c.proceed()
			}
		}
	}
	g.observe()
}

// playFullGroups has one member too many ask to join.
func playFullGroups(s *sequence) {
	s.createGroupTopics()
	g := newGroup(s, "classic", classicGroupLimit+1, 0)
	for range 6 {
		for _, c := range g.classics[:classicGroupLimit] {
			c.proceed()
			g.observe()
		}
	}
	if len(g.asClassic.Members) == classicGroupLimit && g.asClassic.State != "PreparingRebalance" { // Else a member could lose its place.
		g.classics[classicGroupLimit].proceed()
	}

	g = newGroup(s, "consumer", 1, consumerGroupLimit+1)
	for _, c := range g.consumers {
		c.proceed()
	}
	g.classics[0].proceed()
	g.observe()
}

// play takes n steps, a few of them an operator's, and compares the group after each.
func (g *group) play(n int, memberSteps ...func()) {
	for range n {
		if g.oneIn(8) {
			g.administer()
		} else {
			pick(g.sequence, memberSteps...)()
		}
		g.observe()
	}
}

func (g *group) observe() {
	if len(g.classics) > 0 {
		g.asClassic = g.askAsSuperuser(&kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{g.id}}).(*kmsg.DescribeGroupsResponse).Groups[0]
		if len(g.asClassic.Members) == 1 {
			g.leader = g.asClassic.Members[0].ClientID
		}
	}
	if len(g.consumers) > 0 {
		g.asConsumer = g.askAsSuperuser(&kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{g.id}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0]
	}
}

// notingIf takes a step and looks at the group. If special, all answers meanwhile have the trait.
func (g *group) notingIf(special bool, t trait, step func()) {
	if !special {
		step()
		return
	}
	g.noting(t, func() { step(); g.observe() })
}

// ownID is mostly the group's id.
func (g *group) ownID() string {
	if g.oneIn(3) {
		return mostly(g.sequence, g.id, "", g.prefix+"missing")
	}
	return g.id
}

// distort now and then makes an identity stale, unknown or fenced.
func (g *group) distort(id identity) identity {
	switch g.IntN(24) {
	case 0:
		id.epoch--
	case 1:
		id.epoch++
	case 2:
		id.member = stranger
	case 3:
		id.instance = new("strange-host")
	case 4:
		id.member, id.instance = stranger, new("host-"+pick(g.sequence, "c0", "c1", "m0"))
	}
	return id
}

func (g *group) anySubscription() (names []string) {
	for _, name := range subset(g.sequence, "a", "b", "c") {
		names = append(names, g.prefix+name)
	}
	return names
}
