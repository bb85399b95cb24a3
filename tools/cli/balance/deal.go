package balance

import (
	"cmp"
	"slices"
)

// candidatesPerSwap bounds the search for the hand whose topic gains most by a swap.
const candidatesPerSwap = 128

// A hand is the nodes that one partition has in some role.
type hand struct {
	topic  string
	size   int
	had    []int // Any other node costs a move.
	may    []int // The nodes that it may take.
	pinned []int // Those that it must keep.
	holds  []int // The result.

	topicLoad []int // By node; shared by the topic's hands.
}

func (h *hand) cost(node int) int {
	if slices.Contains(h.had, node) {
		return 0
	}
	return 1
}

// A swap gives up one node of a hand for another. It adds -1, 0 or 1 moves.
type swap struct{ from, to, moves int }

// skew is how much more of the hand's topic is on the node that a swap relieves.
func (h *hand) skew(s swap) int { return h.topicLoad[s.from] - h.topicLoad[s.to] }

// A dealer first gives each hand its cheapest nodes, and then passes load along
// the cheapest chains of swaps until no chain helps. These are successive shortest
// paths: the deal is always the cheapest for its loads, so no cycle saves moves.
type dealer struct {
	hands []hand
	racks []int // By node, as is load.
	load  []int
	// offers[from][to][moves+1] counts the hands that allow a swap.
	offers [][][3]int
	cursor int
}

func deal(hands []hand, racks []int) {
	d := dealer{hands: hands, racks: racks, load: make([]int, len(racks))}
	for range racks {
		d.offers = append(d.offers, make([][3]int, len(racks)))
	}
	topicLoads := map[string][]int{}
	for i := range hands {
		h := &hands[i]
		if topicLoads[h.topic] == nil {
			topicLoads[h.topic] = make([]int, len(racks))
		}
		h.topicLoad = topicLoads[h.topic]
		d.fill(h)
		d.count(h, +1)
	}
	for chain := d.bestChain(); len(chain) > 0; chain = d.bestChain() {
		d.apply(chain)
	}
	d.spreadTopics()
}

func (d *dealer) fill(h *hand) {
	h.holds = slices.Clone(h.pinned)
	for len(h.holds) < h.size {
		free := slices.DeleteFunc(slices.Clone(h.may), func(n int) bool { return slices.Contains(h.holds, n) })
		h.holds = append(h.holds, slices.MinFunc(free, func(a, b int) int {
			return cmp.Or(d.inRack(h, a)-d.inRack(h, b), h.cost(a)-h.cost(b), h.topicLoad[a]-h.topicLoad[b], d.load[a]-d.load[b])
		}))
	}
}

// inRack counts the hand's nodes in the rack of node.
func (d *dealer) inRack(h *hand, node int) (count int) {
	for _, n := range h.holds {
		if d.racks[n] == d.racks[node] {
			count++
		}
	}
	return count
}

// allows reports whether a swap leaves the hand as well spread as it is.
func (d *dealer) allows(h *hand, from, to int) bool {
	return slices.Contains(h.holds, from) && !slices.Contains(h.holds, to) && !slices.Contains(h.pinned, from) &&
		(d.racks[from] == d.racks[to] || d.inRack(h, to) < d.inRack(h, from))
}

// count adds a hand to the loads and the offers, or takes it out.
func (d *dealer) count(h *hand, sign int) {
	for _, from := range h.holds {
		d.load[from] += sign
		h.topicLoad[from] += sign
		for _, to := range h.may {
			if d.allows(h, from, to) {
				d.offers[from][to][h.cost(to)-h.cost(from)+1] += sign
			}
		}
	}
}

// bestChain finds, as Bellman and Ford do, the swaps that lower the sum of the
// loads' squares most, or else save most moves. Of equal chains it takes the
// shortest, in which two swaps of one hand never conflict.
func (d *dealer) bestChain() (chain []swap) {
	nodes := len(d.load)
	perMove := nodes + 1
	perLoad := perMove * (2*nodes + 2)
	price, last := make([]int, nodes), make([]*swap, nodes)
	for n, load := range d.load {
		price[n] = -perLoad * load
	}
	for changed := true; changed; {
		changed = false
		for from, row := range d.offers {
			for to, offers := range row {
				moves := slices.IndexFunc(offers[:], func(hands int) bool { return hands > 0 }) - 1
				if via := price[from] + moves*perMove + 1; moves >= -1 && via < price[to] {
					price[to], last[to], changed = via, &swap{from, to, moves}, true
				}
			}
		}
	}
	var end *swap
	best := 0
	for n, load := range d.load {
		if total := price[n] + perLoad*(load+1); total < best {
			best, end = total, last[n]
		}
	}
	for s := end; s != nil; s = last[s.from] {
		chain = append(chain, *s)
	}
	return chain
}

// apply picks every hand before it changes one, since the chain was found on the
// offers as they stand.
func (d *dealer) apply(chain []swap) {
	hands := make([]*hand, len(chain))
	for i, s := range chain {
		hands[i] = d.pick(s)
	}
	for i, h := range hands {
		d.swap(h, chain[i])
	}
}

func (d *dealer) swap(h *hand, s swap) {
	d.count(h, -1)
	h.holds[slices.Index(h.holds, s.from)] = s.to
	d.count(h, +1)
}

// pick finds a hand that allows a swap, or nil.
func (d *dealer) pick(s swap) (best *hand) {
	for left := min(candidatesPerSwap, d.offers[s.from][s.to][s.moves+1]); left > 0; {
		d.cursor = (d.cursor + 1) % len(d.hands)
		h := &d.hands[d.cursor]
		if d.allows(h, s.from, s.to) && h.cost(s.to)-h.cost(s.from) == s.moves && slices.Contains(h.may, s.to) {
			if left--; best == nil || h.skew(s) > best.skew(s) {
				best = h
			}
		}
	}
	return best
}
