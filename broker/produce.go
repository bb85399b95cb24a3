package broker

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/access"
	"millrace/engine"
	"millrace/engine/batch"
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
// in legs (produce_route.go), still pointing into its frame, and it is answered when the last leg
// is back (produce_answer.go).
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

func (c *conn) startProduce(f frame, header wire.Header, body []byte) {
	s := c.shard
	p := s.producePool.get(len(s.node.shards))
	p.conn, p.frame, p.header, p.arrived = c, f, header, s.loop.Elapsed()
	s.counters.Count(header.Key)
	if err := p.decode(body, s.node.limits.MaxElements); err != nil {
		c.refuse(err)
		p.release()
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
