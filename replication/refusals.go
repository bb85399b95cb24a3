package replication

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

const (
	maxTurnedAway = 256
	// refusalLife is far longer than a pipelined batch trails the one before it, or than one
	// node's metadata lags behind another's.
	refusalLife = 10 * time.Second
)

// refusals is what a replica remembers of the idempotent batches that it has lately told
// their producers to retry. Other batches are already on their way behind those.
type refusals struct {
	// turnedAway has each producer's earliest batch that came while the replica did not lead. A
	// client can hear of an election before its winner does, and the log takes any sequence
	// from a producer that is new to it, so the next batch would overtake this one.
	turnedAway []refusedBatch

	code *kerr.Error // For a gap that the last refusal may have made.
	at   time.Duration
}

type refusedBatch struct {
	header [batch.HeaderSize]byte
	at     time.Duration
}

// turnAway notes a batch, which may be unchecked, that a replica refused for not leading.
func (in *intake) turnAway(b batch.Batch) {
	if !batch.Plausible(b) || b.ProducerID() < 0 || b.Control() {
		return
	}
	past, now := &in.refusals, in.replica.manager.loop.Elapsed()
	past.expire(now)
	refused := refusedBatch{[batch.HeaderSize]byte(b), now}
	i := slices.IndexFunc(past.turnedAway, func(other refusedBatch) bool { return batch.Batch(other.header[:]).ProducerID() == b.ProducerID() })
	switch {
	case i < 0 && len(past.turnedAway) < maxTurnedAway:
		past.turnedAway = append(past.turnedAway, refused)
	case i >= 0 && !outranks(past.turnedAway[i].header[:], b):
		past.turnedAway[i] = refused
	}
	past.code, past.at = kerr.NotEnoughReplicas, now // By then it leads, and the client need not look further.
}

// outranks reports whether a log should wait for a rather than b, both of one producer. A new epoch ends the old one's retries.
func outranks(a, b batch.Batch) bool {
	if a.ProducerEpoch() != b.ProducerEpoch() {
		return a.ProducerEpoch() > b.ProducerEpoch()
	}
	return batch.Precedes(a.BaseSequence(), b.BaseSequence())
}

func (past *refusals) expire(now time.Duration) {
	past.turnedAway = slices.DeleteFunc(past.turnedAway, func(b refusedBatch) bool { return now-b.at > refusalLife })
}

// awaitTurnedAway has a new leader's log wait for each batch that was turned away.
func (in *intake) awaitTurnedAway() {
	r := in.replica
	in.refusals.expire(r.manager.loop.Elapsed())
	for _, b := range in.refusals.turnedAway {
		r.log.Postpone(b.header[:])
	}
	in.refusals.turnedAway = nil
}

// postpone notes a batch that was due, and was refused with a code that its producer retries.
func (in *intake) postpone(b batch.Batch, code *kerr.Error) {
	r := in.replica
	if r.log.Postpone(b); b.ProducerID() >= 0 {
		in.refusals.code, in.refusals.at = code, r.manager.loop.Elapsed()
	}
}

// excuseGap replaces a complaint about a sequence that the replica's own refusal may
// have caused. Told that it is out of order, librdkafka starts a new epoch and sends
// again all that is unacknowledged, on every partition, which stores duplicates.
func (in *intake) excuseGap(f *batch.Fault) *batch.Fault {
	past := &in.refusals
	if f.Err != kerr.OutOfOrderSequenceNumber || past.code == nil || in.replica.manager.loop.Elapsed()-past.at > refusalLife {
		return f
	}
	return batch.Faultf(past.code, "an earlier batch was refused, and must come first: %s", f.Message)
}
