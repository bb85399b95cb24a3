package replication

import (
	"slices"
	"time"

	"millrace/engine/batch"
)

const (
	maxTurnedAway = 256
	// turnedAwayLife is far longer than one node's metadata lags behind another's.
	turnedAwayLife = 10 * time.Second
)

// turnedAway lists the idempotent producers that a replica has lately told that it does
// not lead. A client can hear of an election before its winner does. The log takes any
// sequence from a producer that is new to it, so the batch behind a refused one would
// overtake it.
type turnedAway []refusedBatch

type refusedBatch struct {
	header [batch.HeaderSize]byte
	at     time.Duration
}

func (t *turnedAway) note(b batch.Batch, now time.Duration) {
	if !batch.Plausible(b) || b.ProducerID() < 0 {
		return
	}
	t.expire(now)
	same := func(r refusedBatch) bool { return batch.Batch(r.header[:]).ProducerID() == b.ProducerID() }
	if len(*t) < maxTurnedAway && !slices.ContainsFunc(*t, same) {
		*t = append(*t, refusedBatch{[batch.HeaderSize]byte(b), now})
	}
}

func (t *turnedAway) expire(now time.Duration) {
	*t = slices.DeleteFunc(*t, func(r refusedBatch) bool { return now-r.at > turnedAwayLife })
}

// awaitTurnedAway has a new leader's log wait for each refused batch.
func (r *Replica) awaitTurnedAway() {
	r.turnedAway.expire(r.manager.loop.Elapsed())
	for _, refused := range r.turnedAway {
		r.log.Postpone(refused.header[:])
	}
	r.turnedAway = nil
}
