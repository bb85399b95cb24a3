package engine

import "time"

const (
	// producerBytes is what a producer is taken to weigh in one log's table.
	producerBytes = 400
	// assuredProducers is how many a log may have however full its store is, so that
	// a crowd on one topic does not shut the others.
	assuredProducers = 4
	// censusInterval spaces the walks over all of a store's logs.
	censusInterval = 10 * time.Second
)

// A producerCensus bounds the producer tables of a store together. Tables also change by
// replication, truncation and moves, so it counts them afresh instead of following each change.
type producerCensus struct {
	counted  int
	admitted int           // Since then. Some may never have been entered.
	due      time.Duration // When the count is stale.
}

// admits reports whether the store has room for another producer of l.
func (c *producerCensus) admits(l *Log) bool {
	s := l.store
	if s.cfg.ProducerBytes == 0 {
		return true
	}
	limit := s.cfg.ProducerBytes / producerBytes
	if now := s.loop.Elapsed(); now >= c.due {
		c.due = now + censusInterval
		if c.count(s); c.counted >= limit {
			s.forgetIdleProducers()
			c.count(s)
		}
	} else if c.counted < limit && c.counted+c.admitted >= limit {
		c.count(s)
	}
	internal := s.cfg.Internal != nil && s.cfg.Internal(l.topic) // The coordinators have budgets of their own.
	if c.counted >= limit && len(l.producers.all) >= assuredProducers && !internal {
		return false
	}
	c.admitted++
	return true
}

func (c *producerCensus) count(s *Store) {
	c.counted, c.admitted = 0, 0
	for _, l := range s.logs {
		c.counted += len(l.producers.all)
	}
}

func (s *Store) forgetIdleProducers() {
	before := s.nowMillis() - crowdedExpiry.Milliseconds()
	for _, l := range s.logs {
		if l.Err() == nil && !l.Truncating() && l.producers.expire(before) {
			s.checkpointer.noteChange(l)
		}
	}
}
