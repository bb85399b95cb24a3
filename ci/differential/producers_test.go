package differential

import (
	"fmt"
	"math"
)

// A producer is an idempotent producer's view of one partition.
type producer struct {
	id    int64
	log   partition
	epoch int16
	next  int32
	sent  [][]byte
}

// playProducers sends batches in sequence, again, out of sequence and from other epochs.
func playProducers(s *sequence) {
	l := newLogs(s, newTopic("plain", 2), newTopic("stamped", 1, "message.timestamp.type=LogAppendTime"))
	for range 3 * s.few() {
		l.produce()
	}
	var producers []*producer
	for id := range int64(4) {
		t := s.topics[pick(s, s.topicNames()...)]
		producers = append(producers, &producer{id: 1000 + id, log: partition{t, s.Int32N(t.partitions)}, next: mostly[int32](s, 0, math.MaxInt32-4)})
	}
	next := func() { l.produceNext(pick(s, producers...)) }
	s.steps(150, next, next, next, next, func() { l.produceAgain(pick(s, producers...)) }, l.fetch)
}

func (l *logs) produceNext(p *producer) {
	b, req := l.anyBatch(), l.newProduce()
	b.Header.ProducerID = p.id
	b.Header.ProducerEpoch = mostly(l.sequence, p.epoch, p.epoch+1, p.epoch+1, p.epoch-1)
	b.Header.FirstSequence = mostly(l.sequence, p.next, p.next+1, p.next-1, 0) & math.MaxInt32
	if b.Header.ProducerEpoch > p.epoch && !l.oneIn(3) {
		b.Header.FirstSequence = 0
	}
	if _, written := l.ends[p.log]; !written && b.Header.FirstSequence != 0 {
		l.note(lateStart)
	}
	if p.epoch < 0 {
		l.note(epochless)
	}
	l.note(trait(fmt.Sprintf("producer %d, epoch %d, sequence %d", p.id, b.Header.ProducerEpoch, b.Header.FirstSequence)))
	raw := b.encode()
	addBatch(req, p.log, raw)
	if l.write(req) {
		p.epoch, p.next, p.sent = b.Header.ProducerEpoch, (b.Header.FirstSequence+b.Header.NumRecords)&math.MaxInt32, append(p.sent, raw)
	}
}

// produceAgain reaches a little further back than the five batches that a broker remembers.
func (l *logs) produceAgain(p *producer) {
	if len(p.sent) > 0 {
		req := l.newProduce()
		addBatch(req, p.log, pick(l.sequence, p.sent[max(0, len(p.sent)-7):]...))
		l.write(req)
	}
}
