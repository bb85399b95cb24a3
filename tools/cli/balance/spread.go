package balance

// spreadTopics trades nodes between topics wherever that makes them more even, and
// changes neither the loads' evenness nor the number of moves. It looks only at nodes
// that a hand has been given, and makes one pass.
func (d *dealer) spreadTopics() {
	type attempt struct {
		topic string
		swap
	}
	failed := map[attempt]bool{}
	for i := range d.hands {
		h := &d.hands[i]
		for slot := range h.holds {
			for _, to := range h.may {
				from := h.holds[slot]
				s := swap{from, to, h.cost(to) - h.cost(from)}
				if h.cost(from) > 0 && h.skew(s) > 1 && d.allows(h, from, to) && !failed[attempt{h.topic, s}] {
					failed[attempt{h.topic, s}] = !d.trade(h, s)
				}
			}
		}
	}
}

// trade makes a swap if it is free, or if another hand can make up for it.
func (d *dealer) trade(h *hand, s swap) bool {
	if s.moves == 0 && d.load[s.from] > d.load[s.to] {
		d.swap(h, s)
		return true
	}
	back := swap{s.to, s.from, -s.moves}
	partner := d.pick(back)
	if partner == nil || h.skew(s)+partner.skew(back) <= 2 {
		return false
	}
	d.swap(h, s)
	d.swap(partner, back)
	return true
}
