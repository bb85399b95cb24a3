package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/stats"
	"millrace/broker/wire"
	"millrace/coordinator/metadata"
	"millrace/engine/batch"
	"millrace/netio"
)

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

// route sends the partitions in [from, to) to their shards.
func (p *produce) route(from, to int) {
	p.loadLegs(from, to)
	p.sendLegs()
}

// loadLegs gives each partition that the client may write to the leg of its shard.
func (p *produce) loadLegs(from, to int) {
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
}

func (p *produce) sendLegs() {
	home := p.conn.shard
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
	if l.shard.startTiming(l.produce.conn) {
		defer l.shard.stopTiming()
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
