package broker

// A producePool keeps a shard's answered produces, with their legs and lists, for the next requests.
type producePool struct {
	idle   []*produce
	weight int // Of those.
}

func (pool *producePool) get(shards int) *produce {
	last := len(pool.idle) - 1
	if last < 0 {
		p := &produce{legs: make([]*produceLeg, shards)}
		p.pacer.timer.Fire = p.resume
		return p
	}
	p := pool.idle[last]
	pool.idle, pool.weight = pool.idle[:last], pool.weight-p.idleWeight()
	return p
}

// put keeps p unless the pool would then hold more than limit bytes.
func (pool *producePool) put(p *produce, limit int) {
	if weight := pool.weight + p.idleWeight(); weight <= limit {
		pool.idle, pool.weight = append(pool.idle, p), weight
	}
}

// idleWeight is the bytes that p's lists hold. partCost is more than appendPartCost, so it does for both.
func (p *produce) idleWeight() int {
	return (1 + cap(p.req.Partitions) + cap(p.mirror.req.Partitions)) * partCost
}

// release frees p's frame, and gives p back to its shard.
func (p *produce) release() {
	s := p.conn.shard
	s.memory.release(&p.frame)
	p.conn, p.parts, p.pacer.routed = nil, p.parts[:0], 0
	s.producePool.put(p, s.memory.limit/8)
}
