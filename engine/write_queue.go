package engine

// concurrentWrites bounds the segment writes that nobody waits for. Each takes a
// kernel worker, and those that a checkpoint asks for all fall due at once.
const concurrentWrites = 4

// A writeQueue gives tails their turns to be written.
type writeQueue struct {
	waiting  fifo[*tail]
	inFlight int
}

func (q *writeQueue) add(t *tail) {
	if !t.queued {
		t.queued = true
		q.waiting.push(t)
		q.advance()
	}
}

func (q *writeQueue) advance() {
	for q.waiting.len() > 0 && q.inFlight < concurrentWrites {
		t := q.waiting.pop()
		// An urgent write may have overtaken it.
		if t.queued = false; len(t.pieces) > 0 && !t.op.InFlight() && t.log.store.dir.Err() == nil {
			t.counted = true
			q.inFlight++
			t.write()
		}
	}
}

// finished is called when any write of t has ended.
func (q *writeQueue) finished(t *tail) {
	if t.counted {
		t.counted = false
		q.inFlight--
		q.advance()
	}
}
