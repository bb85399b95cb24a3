package assignor

import (
	"cmp"
	"slices"
)

const (
	// levelRounds bounds how often each pool is levelled.
	levelRounds = 4
	// exchangeBudget bounds the seats that the search for exchanges looks at, to a few
	// milliseconds' worth.
	exchangeBudget = 500_000
)

// Uniform gives the members numbers of partitions that are as even as their
// subscriptions allow, and among all such assignments picks one that takes the fewest
// partitions from their current owners.
//
// With equal subscriptions that always holds. With different ones it takes a search,
// which a large group may cut short: the result is then valid, and nearly as good.
func Uniform(members []Member, topics []Topic) []Assignment {
	p := newPlan(members, topics)
	for changed, round := true, 0; changed && round < levelRounds; round++ {
		changed = p.levelAll()
	}
	if len(p.pools) > 1 {
		p.exchange(exchangeBudget)
	}
	p.deal()
	return p.assignments(p.owners, len(members))
}

// A plan is a uniform assignment in the making.
type plan struct {
	catalog
	pools  []*pool // Those with the least choice of members first.
	poolOf []*pool // By topic; nil if it has no subscriber.
	loads  []int   // By member: the sum of its seats' shares.
	owners []int32 // By partition: the current owner, and after deal the next.
}

// A pool is the topics that have the same subscribers. Its partitions are
// interchangeable, so balancing needs only their number. A group with one subscription
// has one pool.
type pool struct {
	partitions int
	seats      []seat // Sorted by member.
}

// A seat is a subscriber's place at a pool.
type seat struct {
	member int32
	held   int32 // How many of the pool's partitions it has now,
	share  int32 // and how many it is to have.
}

func (o *pool) seatOf(member int32) *seat {
	i, found := slices.BinarySearchFunc(o.seats, member, func(s seat, m int32) int { return cmp.Compare(s.member, m) })
	if !found {
		return nil
	}
	return &o.seats[i]
}

func newPlan(members []Member, topics []Topic) *plan {
	c := newCatalog(topics)
	p := &plan{catalog: c, poolOf: make([]*pool, len(topics)), loads: make([]int, len(members)), owners: c.newOwners()}
	p.formPools(c.subscriptions(members))
	for m, member := range members {
		p.claim(int32(m), member.Current)
	}
	return p
}

func (p *plan) formPools(subscriptions [][]int) {
	subscribers := make([]int, len(p.topics))
	for _, subscription := range subscriptions {
		for _, t := range subscription {
			subscribers[t]++
		}
	}
	byKind := map[int]*pool{}
	for t, kind := range kinds(subscriptions, len(p.topics)) {
		if subscribers[t] == 0 {
			continue
		}
		if byKind[kind] == nil {
			byKind[kind] = &pool{seats: make([]seat, 0, subscribers[t])}
			p.pools = append(p.pools, byKind[kind])
		}
		p.poolOf[t] = byKind[kind]
		p.poolOf[t].partitions += int(p.topics[t].Partitions)
	}
	for m, subscription := range subscriptions {
		for _, t := range subscription {
			if o := p.poolOf[t]; len(o.seats) == 0 || o.seats[len(o.seats)-1].member != int32(m) {
				o.seats = append(o.seats, seat{member: int32(m)})
			}
		}
	}
	slices.SortStableFunc(p.pools, func(a, b *pool) int { return cmp.Compare(len(a.seats), len(b.seats)) })
}

// kinds gives two topics the same number if they have the same subscribers. All start
// as one kind, and each subscription splits off the part of every kind that it covers.
func kinds(subscriptions [][]int, topics int) []int {
	kind := make([]int, topics)
	splitInto := []int{0} // By kind: what was last split off it.
	for m, subscription := range subscriptions {
		if m > 0 && slices.Equal(subscription, subscriptions[m-1]) {
			continue
		}
		firstNew := len(splitInto)
		for _, t := range subscription {
			if splitInto[kind[t]] < firstNew {
				splitInto[kind[t]] = len(splitInto)
				splitInto = append(splitInto, 0)
			}
			kind[t] = splitInto[kind[t]]
		}
	}
	return kind
}

// claim notes what a member may keep of its last target. A partition that two claim
// is the first one's.
func (p *plan) claim(member int32, current Assignment) {
	for id, partitions := range current { // Topics are independent, so any order will do.
		t, known := p.number[id]
		if !known || p.poolOf[t] == nil {
			continue
		}
		s, owners := p.poolOf[t].seatOf(member), p.of(p.owners, t)
		for _, partition := range partitions {
			if s != nil && partition >= 0 && int(partition) < len(owners) && owners[partition] == nobody {
				owners[partition] = member
				s.held++
				p.give(s, 1)
			}
		}
	}
}

// give adds n, which may be negative, to a seat's share.
func (p *plan) give(s *seat, n int) {
	s.share += int32(n)
	p.loads[s.member] += n
}
