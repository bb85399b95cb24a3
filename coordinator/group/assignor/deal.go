package assignor

// deal gives each seat as many partitions as its share. A member
// keeps all that it may. Both what it gives up and what it gets are spread over the
// pool's topics, since one of them may carry most of the traffic.
func (p *plan) deal() {
	free := make(map[*pool][]int, len(p.pools))
	credit := map[*seat]int32{}
	for t, o := range p.poolOf {
		if o == nil {
			continue
		}
		numbers := free[o]
		for n := p.first[t]; n < p.first[t+1]; n++ {
			if p.owners[n] == nobody || !keeps(o.seatOf(p.owners[n]), credit) {
				numbers = append(numbers, n)
			}
		}
		free[o] = numbers
	}
	for _, o := range p.pools {
		p.dealInTurn(o, free[o])
	}
}

// keeps is asked once for each partition that s holds, and says yes to as many as its
// share allows, at even intervals.
func keeps(s *seat, credit map[*seat]int32) bool {
	if s.share >= s.held {
		return true
	}
	if credit[s] += s.share; credit[s] < s.held {
		return false
	}
	credit[s] -= s.held
	return true
}

// dealInTurn hands a pool's free partitions to the seats that lack some, one each in turn.
func (p *plan) dealInTurn(o *pool, free []int) {
	var queue []seat
	for _, s := range o.seats {
		if s.share > s.held {
			queue = append(queue, s)
		}
	}
	for _, n := range free {
		s := queue[0]
		p.owners[n], queue = s.member, queue[1:]
		if s.held++; s.held < s.share {
			queue = append(queue, s)
		}
	}
}
