package state

import (
	"maps"
	"slices"
)

// These stand in for values that are not stored, so that no field is ever nil.
// Epochs start at 1, because a member joins with 0.
var (
	noEpoch        = &Epoch{Epoch: 1}
	noTargetEpoch  = &TargetEpoch{Epoch: 1}
	noSubscription = &Subscription{RebalanceTimeoutMillis: -1}
	noTarget       = &Target{}
	noCurrent      = &Current{PreviousEpoch: -1}
)

// A Consumer is a group of the consumer protocol (KIP-848).
type Consumer struct {
	Epoch       *Epoch
	TargetEpoch *TargetEpoch
	Members     map[string]*Member
	Matches     map[string]*Matches // By pattern.

	// The rest follows from the members.
	Instances map[string]*Member
	Holders   Counts[Partition]
	// These count the members that name each topic, pattern, assignor and classic protocol.
	Topics, Patterns, Assignors, Protocols Counts[string]
	ClassicMembers                         int
}

// A Member of a consumer group lasts while any of its three values is stored.
type Member struct {
	ID           string
	Subscription *Subscription
	Target       *Target
	Current      *Current
}

// Counts is a multiset. It has no entry for what it does not hold.
type Counts[K comparable] map[K]int

// Add changes the count of k.
func (c Counts[K]) Add(k K, delta int) {
	if c[k] += delta; c[k] == 0 {
		delete(c, k)
	}
}

// NewConsumer returns a group of which nothing is stored.
func NewConsumer() *Consumer {
	return &Consumer{
		Epoch: noEpoch, TargetEpoch: noTargetEpoch,
		Members: map[string]*Member{}, Matches: map[string]*Matches{},
		Instances: map[string]*Member{}, Holders: Counts[Partition]{},
		Topics: Counts[string]{}, Patterns: Counts[string]{}, Assignors: Counts[string]{}, Protocols: Counts[string]{},
	}
}

// NewMember returns a member of which nothing is stored.
func NewMember(id string) *Member { return &Member{id, noSubscription, noTarget, noCurrent} }

// DeleteMember returns a member's tombstones, in the order that Kafka's loader asks for.
func DeleteMember(id string) []Record {
	return []Record{Delete(KindCurrent, id), Delete(KindTarget, id), Delete(KindSubscription, id)}
}

// SortedMembers returns the members in order of id.
func (g *Consumer) SortedMembers() []*Member {
	members := make([]*Member, 0, len(g.Members))
	for _, id := range slices.Sorted(maps.Keys(g.Members)) {
		members = append(members, g.Members[id])
	}
	return members
}

// Matched returns the topics that a pattern is known to stand for.
func (g *Consumer) Matched(pattern string) []string {
	if m := g.Matches[pattern]; m != nil {
		return m.Topics
	}
	return nil
}

// Tombstones returns the records that remove g.
func (g *Consumer) Tombstones() (records []Record) {
	for _, m := range g.SortedMembers() {
		records = append(records, DeleteMember(m.ID)...)
	}
	for _, pattern := range slices.Sorted(maps.Keys(g.Matches)) {
		records = append(records, Delete(KindMatches, pattern))
	}
	return append(records, Delete(KindTargetEpoch, ""), Delete(KindEpoch, ""))
}

func (g *Consumer) blank() bool {
	return g.Epoch == noEpoch && g.TargetEpoch == noTargetEpoch && len(g.Members) == 0 && len(g.Matches) == 0
}

func (g *Consumer) get(k Key) Value {
	switch k.Kind {
	case KindEpoch:
		return stored(g.Epoch, noEpoch)
	case KindTargetEpoch:
		return stored(g.TargetEpoch, noTargetEpoch)
	case KindMatches:
		return stored(g.Matches[k.Name], nil)
	}
	switch m := g.Members[k.Name]; {
	case m == nil:
		return nil
	case k.Kind == KindSubscription:
		return stored(m.Subscription, noSubscription)
	case k.Kind == KindTarget:
		return stored(m.Target, noTarget)
	default:
		return stored(m.Current, noCurrent)
	}
}

func (g *Consumer) set(r Record) {
	switch r.Kind {
	case KindEpoch:
		g.Epoch = valueOr(r, noEpoch)
	case KindTargetEpoch:
		g.TargetEpoch = valueOr(r, noTargetEpoch)
	case KindMatches:
		if delete(g.Matches, r.Name); r.Value != nil {
			g.Matches[r.Name] = r.Value.(*Matches)
		}
	default:
		g.setMember(r)
	}
}

func (g *Consumer) setMember(r Record) {
	m := g.Members[r.Name]
	if m == nil {
		m = NewMember(r.Name)
		g.Members[m.ID] = m
	}
	switch r.Kind {
	case KindSubscription:
		g.countSubscription(m, -1)
		m.Subscription = valueOr(r, noSubscription)
		g.countSubscription(m, +1)
	case KindTarget:
		m.Target = valueOr(r, noTarget)
	case KindCurrent:
		g.countHolder(m.Current, -1)
		m.Current = valueOr(r, noCurrent)
		g.countHolder(m.Current, +1)
	}
	if *m == *NewMember(m.ID) {
		delete(g.Members, m.ID)
	}
}

func (g *Consumer) countSubscription(m *Member, delta int) {
	s := m.Subscription
	for _, topic := range s.Topics {
		g.Topics.Add(topic, delta)
	}
	if s.Pattern != "" {
		g.Patterns.Add(s.Pattern, delta)
	}
	if s.Assignor != "" {
		g.Assignors.Add(s.Assignor, delta)
	}
	for _, p := range s.Protocols {
		g.Protocols.Add(p.Name, delta)
	}
	if s.Classic() {
		g.ClassicMembers += delta
	}
	switch {
	case s.InstanceID == nil:
	case delta > 0:
		g.Instances[*s.InstanceID] = m
	case g.Instances[*s.InstanceID] == m: // In a compacted log, its successor may have come first.
		delete(g.Instances, *s.InstanceID)
	}
}

// Holders are counted because, part of the way through a compacted log, a partition can have several.
func (g *Consumer) countHolder(a *Current, delta int) {
	for _, held := range [...]Partitions{a.Assigned, a.Revoking} {
		for _, grant := range held {
			g.Holders.Add(grant.Partition, delta)
		}
	}
}
