package engine

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

const (
	// rememberedBatches is how many batches a Kafka producer may have in flight to one node.
	rememberedBatches = 5
	// maxRemembered leaves room for those of earlier leaders. Java's producer writes on to a
	// new leader while it waits for the old one, and retries those batches only afterwards.
	maxRemembered = 4 * rememberedBatches
)

// crowdedExpiry is how long a producer must have been silent to lose its place in
// a full table. It is well above the two minutes for which clients retry.
const crowdedExpiry = 15 * time.Minute

// anySequence is due from a producer that must be kept although its sequence is not known.
const anySequence = -1

// A Stored says where a batch is in its log.
type Stored struct {
	Base, Next   Offset
	MaxTimestamp int64
}

// producerTable holds each idempotent producer's latest batches and its transaction (KIP-98). It is
// kept apart from the segments, so retention does not make a retry look new.
type producerTable struct {
	byID      map[int64]*producer
	all       []*producer // In a repeatable order.
	postponed int         // How many are.

	open    openSet      // Each has its producer in the table.
	endings fifo[ending] // Of the markers at or above final, in their order.
	final   Offset       // The markers below it are committed.
}

type producer struct {
	id      int64
	epoch   int16
	seen    int64       // When it last appended.
	batches []sentBatch // Oldest first: the last few of each leader epoch.
	// due is the next sequence of a producer with no batches: one whose first was
	// postponed, whose last were truncated away, or whose epoch a marker began.
	due int32
	// postponed marks the first kind, which is neither recovered nor kept by a follower.
	postponed bool
	midway    bool // It was postponed in a log with records, which would take any sequence from a stranger.
	marker    lastMarker
}

type sentBatch struct {
	Stored
	sequence    int32
	leaderEpoch batch.Epoch
}

// nextSequence follows the batch's last sequence, which wraps to zero.
func (s sentBatch) nextSequence() int32 { return (s.sequence + int32(s.Next-s.Base)) & math.MaxInt32 }

func (t *producerTable) add(p *producer) {
	if t.byID == nil {
		t.byID = map[int64]*producer{}
	}
	t.byID[p.id] = p
	if t.all = append(t.all, p); p.postponed {
		t.postponed++
	}
}

// known returns a producer of which the log has stored something, or nil.
func (t *producerTable) known(id int64) *producer {
	if p := t.byID[id]; p != nil && !p.postponed {
		return p
	}
	return nil
}

// enter returns a producer, which is known from now on.
func (t *producerTable) enter(id int64) *producer {
	p := t.byID[id]
	if p == nil {
		p = &producer{id: id, batches: make([]sentBatch, 0, rememberedBatches)}
		t.add(p)
	} else if p.postponed {
		p.postponed = false
		t.postponed--
	}
	return p
}

func (t *producerTable) record(b batch.Batch, nowMillis int64) {
	if b.ProducerID() < 0 {
		return
	}
	p := t.enter(b.ProducerID())
	p.record(b)
	if p.seen = nowMillis; b.Transactional() {
		t.open.begin(transaction{p.id, b.BaseOffset()})
	}
}

func (p *producer) record(b batch.Batch) {
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
	p.makeRoom(b.LeaderEpoch())
	p.batches = append(p.batches, sentBatch{Stored{b.BaseOffset(), b.NextOffset(), b.MaxTimestamp()}, b.BaseSequence(), b.LeaderEpoch()})
}

// makeRoom forgets the batch that one more of a leader epoch displaces.
func (p *producer) makeRoom(epoch batch.Epoch) {
	if i := len(p.batches) - rememberedBatches; i >= 0 && p.batches[i].leaderEpoch == epoch {
		p.batches = slices.Delete(p.batches, i, i+1)
	} else if len(p.batches) == maxRemembered {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
}

// expire forgets the producers last seen before a time, and reports whether there were any.
func (t *producerTable) expire(beforeMillis int64) bool {
	return t.forget(func(p *producer) bool { return p.seen < beforeMillis })
}

// forget drops the producers that match and have no open transaction, and reports whether there were any.
func (t *producerTable) forget(matches func(*producer) bool) bool {
	had := len(t.all)
	t.all = slices.DeleteFunc(t.all, func(p *producer) bool {
		if !matches(p) || t.open.has(p.id) {
			return false
		}
		if delete(t.byID, p.id); p.postponed {
			t.postponed--
		}
		return true
	})
	if len(t.all) < cap(t.all)/4 {
		t.shrink()
	}
	return len(t.all) < had
}

// shrink gives back the room of a crowd that has gone, which a map never does by itself.
func (t *producerTable) shrink() {
	t.all, t.byID = append([]*producer(nil), t.all...), make(map[int64]*producer, len(t.all))
	for _, p := range t.all {
		t.byID[p.id] = p
	}
}

// CheckSequence decides whether b continues its producer's sequence. If b is a
// retry, it returns where the first copy is, which may not be durable yet.
func (l *Log) CheckSequence(b batch.Batch) (first *Stored, fault *batch.Fault) {
	if b.ProducerID() < 0 {
		return nil, nil
	}
	p := l.producers.byID[b.ProducerID()]
	if p == nil {
		return nil, l.admitProducer(b)
	}
	if first, fault = p.checkSequence(b); first == nil && fault == nil && !b.Transactional() && l.producers.open.has(p.id) {
		return nil, batch.Faultf(kerr.InvalidTxnState, "producer %d sent a batch outside the transaction that it has open", p.id)
	}
	return first, fault
}

func (p *producer) refuseEpoch(epoch int16) *batch.Fault {
	return batch.Faultf(kerr.InvalidProducerEpoch, "producer %d is at epoch %d, not %d", p.id, p.epoch, epoch)
}

func (p *producer) checkSequence(b batch.Batch) (first *Stored, fault *batch.Fault) {
	switch {
	case b.ProducerEpoch() < p.epoch:
		return nil, p.refuseEpoch(b.ProducerEpoch())
	case b.ProducerEpoch() > p.epoch:
		return nil, expectSequence(b, 0)
	case p.postponed && p.midway && batch.Precedes(b.BaseSequence(), p.due): // It was refused by another log, or another node.
		return nil, nil
	case len(p.batches) == 0:
		return nil, expectSequence(b, p.due)
	}
	for i := range p.batches {
		if s := &p.batches[i]; s.sequence == b.BaseSequence() && s.Next-s.Base == Offset(b.LastOffsetDelta())+1 {
			return &s.Stored, nil
		}
	}
	return nil, expectSequence(b, p.batches[len(p.batches)-1].nextSequence())
}

// Postpone notes that b was refused in a way that its producer will retry. The batches behind
// it must not be admitted meanwhile. Those before it may be, and in a new log they must.
func (l *Log) Postpone(b batch.Batch) {
	id, due := b.ProducerID(), b.BaseSequence()
	if l.end == 0 {
		due = 0
	}
	switch p := l.producers.byID[id]; {
	case id < 0:
	case p == nil:
		l.producers.add(&producer{id: id, epoch: b.ProducerEpoch(), seen: l.store.nowMillis(), due: due, postponed: true, midway: l.end > 0})
	case p.postponed && p.midway && p.epoch == b.ProducerEpoch() && batch.Precedes(due, p.due):
		p.due = due
	}
}

// admitProducer checks the first batch seen from a producer. Any sequence will
// do, since the producer may have expired (KIP-360), unless the log has never
// been written: then a later sequence has overtaken the first batch.
func (l *Log) admitProducer(b batch.Batch) *batch.Fault {
	limit := l.store.cfg.MaxProducers
	if t := &l.producers; len(t.all) >= limit && !t.expire(l.store.nowMillis()-crowdedExpiry.Milliseconds()) && !t.shed() {
		return batch.Faultf(kerr.PolicyViolation, "%s has %d active producers, the limit set by max.producer.ids.per.partition", l, limit)
	}
	if !l.store.producers.admits(l) {
		return batch.Faultf(kerr.PolicyViolation, "%s has no room for another producer: the active ones of its node fill producer.state.max.bytes", l)
	}
	if l.end == 0 {
		return expectSequence(b, 0)
	}
	return nil
}

func expectSequence(b batch.Batch, want int32) *batch.Fault {
	if b.BaseSequence() == want || want == anySequence {
		return nil
	}
	return batch.Faultf(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d where %d was due", b.ProducerID(), b.BaseSequence(), want)
}
