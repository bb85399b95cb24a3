package assignor

import (
	"math"
	"sort"
)

// levelAll levels each pool once, and reports whether another round may do more.
func (p *plan) levelAll() (again bool) {
	before := make([]int32, len(p.loads))
	for _, o := range p.pools {
		again = p.level(o, before) || again
	}
	return again && len(p.pools) > 1
}

// level shares out one pool in the best way, given what the members have from the others.
// It empties the pool and pours it back like water, which fills the lowest loads first.
// It reports whether any share changed. before is scratch space, a place for each member.
func (p *plan) level(o *pool, before []int32) (changed bool) {
	for i := range o.seats {
		s := &o.seats[i]
		before[s.member] = s.share
		p.give(s, -int(s.share))
	}
	line, left := p.waterline(o), o.partitions
	for i := range o.seats {
		s := &o.seats[i]
		p.give(s, max(0, line-p.loads[s.member]))
		left -= int(s.share)
	}
	// Too few are left to raise the line. They go first where they save a move, and then
	// where they were, so that rounds come to an end.
	for _, deserves := range []func(*seat) bool{
		func(s *seat) bool { return s.share < s.held },
		func(s *seat) bool { return s.share < before[s.member] },
		func(*seat) bool { return true },
	} {
		for i := 0; i < len(o.seats) && left > 0; i++ {
			if s := &o.seats[i]; p.loads[s.member] == line && deserves(s) {
				p.give(s, 1)
				left--
			}
		}
	}
	for _, s := range o.seats {
		changed = changed || s.share != before[s.member]
	}
	return changed
}

// waterline is the highest load to which an emptied pool can raise all its subscribers.
func (p *plan) waterline(o *pool) int {
	lowest, total := math.MaxInt, o.partitions
	for _, s := range o.seats {
		lowest, total = min(lowest, p.loads[s.member]), total+p.loads[s.member]
	}
	return lowest + sort.Search(min(total/len(o.seats)-lowest, o.partitions), func(rise int) bool {
		need := 0
		for _, s := range o.seats {
			need += max(0, lowest+rise+1-p.loads[s.member])
		}
		return need > o.partitions
	})
}
