package broker

const (
	// entryCost is the memory that one partition of a fetch is taken to weigh: its
	// entry, and its place in the fetcher's lists.
	entryCost = 1024
	// smallSession is the weight that any connection may keep.
	smallSession = 16
)

// weigh charges the session for room for n partitions. Its lists never shrink, so
// neither does its weight. A shard's sessions may take half of its budget; beyond
// that the heaviest is evicted, and its client starts again.
func (s *fetchSession) weigh(n int) {
	if n <= s.weight {
		return
	}
	home := s.shard()
	home.memory.charge((n - s.weight) * entryCost)
	if !s.evicted {
		home.fetchWeight += n - s.weight
	}
	s.weight = n
	for n > smallSession && !s.evicted && home.fetchWeight*entryCost > home.memory.limit/2 {
		home.heaviestSession().evict()
	}
}

func (s *fetchSession) unweigh() {
	home := s.shard()
	home.memory.refund(s.weight * entryCost)
	if !s.evicted {
		home.fetchWeight -= s.weight
	}
}

func (s *shard) heaviestSession() (heaviest *fetchSession) {
	for _, c := range s.conns {
		if f := c.fetcher; f != nil && !f.session.evicted && (heaviest == nil || f.session.weight > heaviest.weight) {
			heaviest = &f.session
		}
	}
	return heaviest
}

func (s *fetchSession) evict() {
	f := s.fetcher
	s.evicted = true
	s.shard().fetchWeight -= s.weight
	switch f.state {
	case resting:
		f.conn.dropFetcher()
	case touring, parked:
		f.expire()
	default: // It is dropped after its reply.
	}
}
