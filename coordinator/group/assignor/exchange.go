package assignor

// A market finds the improvements that span several pools, which levelling cannot see:
// a gives b a partition of one topic, so that b can give c one of another.
//
// The shares are a flow, whose cost is the sum of the squared loads and, with far less
// weight, the number of partitions that move. Such a flow is the cheapest exactly when
// this graph has no cycle of negative cost:
//
//	member -> pool     the member gives up one of the pool's partitions
//	pool   -> member   it takes one
//	hub    -> member   its load falls by one
//	member -> hub      its load rises by one
//
// The search is Bellman and Ford's, in which any cycle of best edges is negative.
type market struct {
	*plan
	nodes  []node // The members, then the pools, then the hub.
	weight int    // Of balance: more than all the moves that a cycle can save.
	// improved says that a cost fell during this sweep.
	improved bool
}

// A node has the cheapest way to it that is known.
type node struct {
	cost int
	from int   // nobody, if the way starts here.
	seat *seat // Of the last edge; nil for one of the hub's.
	walk int   // The last walk that came by.
}

// exchange improves the shares until they are the best, or it has looked at budget seats.
func (p *plan) exchange(budget int) {
	k := market{plan: p, nodes: make([]node, len(p.loads)+len(p.pools)+1), weight: len(p.loads) + 1, improved: true}
	for n := range k.nodes {
		k.nodes[n].from = nobody
	}
	sweepCost := len(k.nodes)
	for _, o := range p.pools {
		sweepCost += len(o.seats)
	}
	for ; k.improved && budget >= sweepCost; budget -= sweepCost {
		k.improved = false
		k.sweep()
		k.tradeCycles()
	}
}

// sweep tries every edge once.
func (k *market) sweep() {
	hub := len(k.nodes) - 1
	for m, load := range k.loads {
		k.try(hub, m, k.weight*(1-2*load), nil)
	}
	for i, o := range k.pools {
		k.sweepPool(len(k.loads)+i, o.seats)
	}
	for m, load := range k.loads {
		k.try(m, hub, k.weight*(1+2*load), nil)
	}
}

func (k *market) sweepPool(pool int, seats []seat) {
	for i := range seats {
		if s := &seats[i]; s.share > 0 {
			k.try(int(s.member), pool, oneIf(s.share <= s.held), s)
		}
	}
	for i := range seats {
		s := &seats[i]
		k.try(pool, int(s.member), -oneIf(s.share < s.held), s)
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (k *market) try(from, to, cost int, s *seat) {
	if cost += k.nodes[from].cost; cost < k.nodes[to].cost {
		k.nodes[to], k.improved = node{cost: cost, from: from, seat: s}, true
	}
}

// tradeCycles walks back from every node, and trades along each cycle that it meets.
func (k *market) tradeCycles() {
	for n := range k.nodes {
		k.nodes[n].walk = nobody
	}
	for start := range k.nodes {
		n := start
		for n != nobody && k.nodes[n].walk == nobody {
			k.nodes[n].walk = start
			n = k.nodes[n].from
		}
		if n != nobody && k.nodes[n].walk == start {
			k.trade(n)
		}
	}
}

// trade passes one partition along each edge of the cycle through n. It forgets those
// edges, which are the only ones whose costs change.
func (k *market) trade(n int) {
	for k.nodes[n].from != nobody {
		at := &k.nodes[n]
		switch {
		case n < len(k.loads) && at.seat != nil:
			k.give(at.seat, 1)
		case at.seat != nil:
			k.give(at.seat, -1)
		}
		n, at.from = at.from, nobody
	}
}
