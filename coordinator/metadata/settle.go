package metadata

import (
	"cmp"
	"slices"
	"strconv"

	"millrace/coordinator/settings"
)

// rules is all that bears on a partition from outside it.
type rules struct {
	minInSync int // As set, whatever the number of replicas.
	unclean   bool
	live      func(node int32) bool
}

func (m *Image) rules(t *Topic) rules {
	least, _ := strconv.Atoi(m.storedFor(t, settings.MinInSync)) // Zero if there is none.
	return rules{max(least, 1), m.storedFor(t, settings.UncleanElection) == "true", m.live}
}

// storedFor returns a setting that has one name for topics and for the cluster.
func (m *Image) storedFor(t *Topic, name string) string {
	if value, ok := t.Settings[name]; ok {
		return value
	}
	return m.BrokerSettings(AllBrokers)[name]
}

// MinInSync is the fewest in-sync replicas with which p's leader may commit.
// Replicas that are still being added do not raise it.
func (m *Image) MinInSync(t *Topic, p *Partition) int { return m.rules(t).minimum(p) }

func (r rules) minimum(p *Partition) int { return min(r.minInSync, len(p.Replicas)-len(p.Adding)) }

// settle is the one place that restores a partition's invariants. Every change
// passes through it: old is the partition before, and p what a record made of it,
// which is old itself if only the rules have changed.
//
// A leader may act on any earlier image, for any length of time. So a replica is
// Eligible only if, in every image since it was last in the ISR, the ISR was below
// that image's minimum. It is enough to check each image as it is made.
func (r rules) settle(old, p Partition) Partition {
	p.ISR = r.usable(&p, p.ISR)
	p.Eligible = with(p.Eligible, within(without(old.ISR, p.ISR...), p.Replicas)...)
	if len(p.ISR) == 0 {
		p = r.revive(p)
	}
	p = r.finishReassignment(p)

	p.Eligible = without(p.Eligible, p.ISR...)
	if len(p.ISR) >= r.minimum(&p) {
		p.Eligible = nil
	}
	if !slices.Contains(p.ISR, p.Leader) {
		p.Leader = first(within(p.Replicas, p.ISR))
	}

	if p.Leader != old.Leader {
		p.LeaderEpoch = old.LeaderEpoch + 1
	}
	if !p.equal(&old) {
		p.PartitionEpoch = old.PartitionEpoch + 1
	}
	return p
}

// usable returns those of nodes that could serve p now.
func (r rules) usable(p *Partition, nodes []int32) []int32 {
	return only(without(nodes, p.Lost...), r.live)
}

// revive starts a new ISR for a partition that has none, if it may.
func (r rules) revive(p Partition) Partition {
	if node := first(r.usable(&p, within(p.Replicas, p.Eligible))); node != NoLeader {
		p.ISR = []int32{node}
	} else if node := r.bestUnclean(&p); r.unclean && node != NoLeader {
		p = p.forcedOn(node)
	}
	return p
}

// bestUnclean guesses which replica holds the most: one with a log before one without,
// one that is established before one being added, and then the one recorded longest.
func (r rules) bestUnclean(p *Partition) int32 {
	usable := r.usable(p, p.Replicas)
	recorded := slices.SortedStableFunc(slices.Values(only(usable, p.recorded)), func(a, b int32) int {
		homeA, _ := p.Home(a)
		homeB, _ := p.Home(b)
		return cmp.Compare(homeA.Since, homeB.Since)
	})
	return first(slices.Concat(without(recorded, p.Adding...), recorded, usable))
}

// forcedOn makes node's log the partition's, whatever it lacks. A lost one starts
// empty. What the eligible replicas hold no longer counts.
func (p Partition) forcedOn(node int32) Partition {
	if slices.Contains(p.Lost, node) {
		p = p.withHome(node, DirID{}, false)
	}
	p.ISR, p.Eligible = []int32{node}, nil
	return p
}
