package broker

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/stats"
	"millrace/broker/wire"
	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
	"millrace/replication"
)

// The versions of Produce at which something begins.
const (
	produceBatchesSince       = 3 // Older ones are advertised only because librdkafka looks for them.
	produceStorageErrorSince  = 4
	produceZstdSince          = 7
	produceAbortableSince     = 11
	produceAddsPartitionSince = 12 // The second version of transactions (KIP-890).
	produceTopicIDSince       = 13
)

// partCost is the memory that one partition of a decoded Produce takes.
const partCost = int(unsafe.Sizeof(wire.ProducePartition{}) + unsafe.Sizeof(producePart{}))

// A produce is one Produce request, or a conditional append. Its partitions travel to their shards
// in legs, still pointing into its frame, and it is answered when the last leg is back.
type produce struct {
	conn    *conn
	next    *produce
	frame   frame
	header  wire.Header
	req     wire.Produce
	mirror  mirrorAppend
	arrived time.Duration

	parts   []producePart // Parallel to req.Partitions.
	legs    []*produceLeg // By shard, made as needed.
	legsOut int
	pacer   pacer
}

type producePart struct {
	replication.Produce
	id engine.LogID
}

// A produceLeg is the partitions of a request that one shard owns. While it is
// away, only that shard touches them.
type produceLeg struct {
	produce     *produce
	shard       *shard
	parts       []*producePart
	pending     int
	partDone    func()
	there, back netio.Task
}

func (c *conn) startProduce(f frame, header wire.Header, body []byte) {
	s := c.shard
	p := s.newProduce()
	p.conn, p.frame, p.header, p.arrived = c, f, header, s.loop.Elapsed()
	s.counters.Count(header.Key)
	if err := p.decode(body, s.node.limits.MaxElements); err != nil {
		c.refuse(err)
		s.recycle(p)
		return
	}
	p.parts = slices.Grow(p.parts, len(p.req.Partitions))[:len(p.req.Partitions)]
	s.memory.charge(p.cost())
	c.produces.push(p)
	if c.transactionalID != string(p.req.TransactionalID) {
		c.transactionalID = string(p.req.TransactionalID)
	}
	if code := p.check(); code != nil {
		p.refuseAll(code)
	} else {
		p.serveHelping()
	}
	if p.legsOut == 0 {
		c.wake()
	}
}

func (p *produce) decode(body []byte, maxElements int) error {
	if p.mirrored() {
		return p.decodeAppend(body, maxElements)
	}
	err := p.req.Decode(p.header.Version, body, maxElements)
	if err == nil && p.header.Version < produceBatchesSince {
		err = fmt.Errorf("version %d carries a message format older than Kafka 0.11", p.header.Version)
	}
	if err != nil {
		return fmt.Errorf("bad Produce request: %w", err)
	}
	return nil
}

// cost is the memory that the request takes beside its frame.
func (p *produce) cost() int {
	if p.mirrored() {
		return len(p.parts) * (partCost + appendPartCost)
	}
	return len(p.parts) * partCost
}

// since reports whether the request has what began with a version of Produce.
func (p *produce) since(version int16) bool { return p.header.Version >= version || p.mirrored() }

// topicRefusal says why the client may not write to a topic, or nil.
func (p *produce) topicRefusal(topic wire.Topic) *kerr.Error {
	if !p.mirrored() {
		return p.conn.topicRefusal(kmsg.Produce, kmsg.ACLOperationWrite, topic, p.since(produceTopicIDSince))
	}
	for _, op := range appendRights {
		if refusal := p.conn.topicRefusal(p.header.Key, op, topic, true); refusal != nil {
			return refusal
		}
	}
	return nil
}

// check refuses what is wrong with the request as a whole.
func (p *produce) check() *kerr.Error {
	if p.mirrored() {
		return nil
	}
	if p.req.Acks < -1 || p.req.Acks > 1 {
		return kerr.InvalidRequiredAcks
	}
	var first batch.Batch // Of a transaction.
	for i := range p.req.Partitions {
		switch b := batch.Batch(p.req.Partitions[i].Records); {
		case !batch.Plausible(b) || !b.Transactional():
		case p.req.TransactionalID == nil:
			return kerr.TransactionalIDAuthorizationFailed
		case first == nil && !p.conn.may(kmsg.Produce, kmsg.ACLOperationWrite, access.TransactionalID(p.conn.transactionalID)):
			return kerr.TransactionalIDAuthorizationFailed
		case first == nil:
			first = b
		case b.ProducerID() != first.ProducerID():
			return kerr.InvalidProducerIDMapping
		}
	}
	return nil
}

func (p *produce) refuseAll(code *kerr.Error) {
	for i := range p.parts {
		p.parts[i].Refuse(code)
	}
}

// route sends the partitions in [from, to) to their shards.
func (p *produce) route(from, to int) {
	home := p.conn.shard
	home.refresh()
	guarded := home.guarded()
	var refusal *kerr.Error // Of the topic that the run of partitions belongs to.
	for i := from; i < to; i++ {
		sent, part := &p.req.Partitions[i], &p.parts[i]
		if guarded && (i == from || !sent.Topic.Equal(&p.req.Partitions[i-1].Topic)) {
			refusal = p.topicRefusal(sent.Topic)
		}
		if refusal != nil {
			part.Refuse(refusal)
			continue
		}
		part.id = home.topics.logID(sent.Topic, sent.Index)
		leg := p.leg(home.node.shardOf(part.id))
		part.Batch, part.Done = batch.Batch(sent.Records), leg.partDone
		part.AcksAll, part.AllowZstd = p.req.Acks == -1, p.header.Version >= produceZstdSince
		part.TransactionalID, part.AddsPartition = p.conn.transactionalID, p.header.Version >= produceAddsPartitionSince
		part.Timeout = waitLimit(p.req.TimeoutMillis)
		if part.Conditional = nil; p.mirrored() {
			part.Conditional = &p.mirror.conditions[i]
		}
		leg.parts = append(leg.parts, part)
	}
	for _, leg := range p.legs {
		if leg == nil || len(leg.parts) == 0 {
			continue
		}
		p.legsOut++
		if leg.shard == home {
			leg.deliver() // Now, while its bytes are still in the processor's cache.
		} else {
			home.loop.Send(leg.shard.loop, &leg.there)
		}
	}
}

func (p *produce) leg(shard int) *produceLeg {
	if p.legs[shard] == nil {
		leg := &produceLeg{produce: p, shard: p.conn.shard.node.shards[shard]}
		leg.partDone, leg.there.Run, leg.back.Run = leg.countDown, leg.deliver, leg.returned
		p.legs[shard] = leg
	}
	return p.legs[shard]
}

// deliver runs on the leg's shard.
func (l *produceLeg) deliver() {
	l.shard.refresh()
	if l.shard.startWatch(l.produce.conn) {
		defer l.shard.stopWatch()
	}
	l.pending = len(l.parts) + 1 // The leg must not leave before this loop has ended.
	for _, part := range l.parts {
		r, err := l.shard.replica(part.id, l.produce.since(produceTopicIDSince))
		if err == nil && metadata.Internal(r.Topic()) {
			err = kerr.InvalidTopicException
		}
		if err != nil {
			part.Refuse(err)
			l.pending--
			continue
		}
		part.Barred = l.shard.node.census.refusal(r.Topic())
		r.Produce(&part.Produce)
	}
	l.countDown()
}

func (l *produceLeg) countDown() {
	if l.pending--; l.pending > 0 {
		return
	}
	for _, part := range l.parts {
		if part.StoredBytes > 0 {
			l.shard.countTraffic(part.id.Topic, stats.Traffic{RecordsIn: uint64(part.StoredRecords), BytesIn: uint64(part.StoredBytes)})
		}
	}
	l.shard.loop.Send(l.produce.conn.shard.loop, &l.back)
}

// returned runs on the connection's shard.
func (l *produceLeg) returned() {
	l.parts = l.parts[:0]
	if l.produce.legsOut--; l.produce.legsOut == 0 {
		l.produce.conn.wake()
	}
}

// answerProduces sends, in one buffer, the answers that are ready at the front of the line.
func (c *conn) answerProduces() {
	size, ready := 0, 0
	for p := c.produces.head; p != nil && p.legsOut == 0 && !p.paced(); p = p.next {
		p.fillAnswer()
		if ready++; p.mirrored() {
			size += p.fillAppendAnswer()
		} else if p.req.Acks != 0 {
			size += p.req.ResponseSize(p.header)
		}
	}
	var buf []byte
	if size > 0 {
		buf = c.shard.memory.get(size)[:0]
	}
	for range ready {
		p := c.produces.pop()
		p.count()
		if p.mirrored() {
			p.mirror.resp.ThrottleMillis = c.meter.throttleMillis()
			buf = wire.AppendResponse(buf, p.header, &p.mirror.resp)
		} else if p.req.Acks != 0 {
			p.req.ThrottleMillis = c.meter.throttleMillis()
			buf = p.req.AppendResponse(buf, p.header)
		} else if err := p.firstError(); err != nil {
			c.refuse(fmt.Errorf("a Produce with acks=0 failed: %w", err)) // The only way to tell it.
		}
		c.shard.memory.refund(p.cost())
		c.shard.recycle(p)
	}
	if buf != nil {
		c.out.send(buf)
	}
}

func (p *produce) fillAnswer() {
	for i := range p.parts {
		part, out := &p.parts[i], &p.req.Partitions[i]
		out.BaseOffset, out.LogAppendTime, out.LogStartOffset = int64(part.BaseOffset), part.AppendTime, int64(part.LogStart)
		out.ErrorCode, out.ErrorMessage, out.BadRecord = 0, "", -1
		p.conn.meter.chargeWorker(&part.Produce)
		if f := part.Fault; f != nil {
			out.ErrorCode, out.ErrorMessage, out.BadRecord = f.Err.Code, f.Message, f.Record
		}
		if out.ErrorCode == kerr.KafkaStorageError.Code && !p.since(produceStorageErrorSince) {
			out.ErrorCode = kerr.NotLeaderForPartition.Code
		}
		if out.ErrorCode == kerr.TransactionAbortable.Code && p.header.Version < produceAbortableSince {
			out.ErrorCode = kerr.InvalidTxnState.Code
		}
		if out.ErrorCode != 0 && p.header.Version >= wire.ProduceLeadersSince {
			out.Leader = p.conn.leaderHint(part.id, out.ErrorCode, &p.req.Endpoints)
		}
	}
}

func (p *produce) firstError() error {
	for i := range p.parts {
		if f := p.parts[i].Fault; f != nil {
			return f.Err
		}
	}
	return nil
}

func (s *shard) newProduce() *produce {
	last := len(s.produces) - 1
	if last < 0 {
		p := &produce{legs: make([]*produceLeg, len(s.node.shards))}
		p.pacer.timer.Fire = p.resume
		return p
	}
	p := s.produces[last]
	s.produces, s.spareParts = s.produces[:last], s.spareParts-p.spareParts()
	return p
}

// spareParts is what an idle produce holds, in units of partCost, which is more than appendPartCost.
func (p *produce) spareParts() int { return 1 + cap(p.req.Partitions) + cap(p.mirror.req.Partitions) }

func (s *shard) recycle(p *produce) {
	s.memory.release(&p.frame)
	p.conn, p.parts, p.pacer.routed = nil, p.parts[:0], 0
	if parts := s.spareParts + p.spareParts(); parts*partCost <= s.memory.limit/8 {
		s.produces, s.spareParts = append(s.produces, p), parts
	}
}

// produceList is a connection's Produce requests, oldest first.
type produceList struct {
	head, tail *produce
	len        int
}

func (l *produceList) push(p *produce) {
	if p.next = nil; l.head == nil {
		l.head = p
	} else {
		l.tail.next = p
	}
	l.tail = p
	l.len++
}

func (l *produceList) pop() *produce {
	p := l.head
	l.head = p.next
	l.len--
	return p
}
