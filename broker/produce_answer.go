package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire"
)

// answerProduces sends, in one buffer, the answers that are ready at the front of the line.
func (c *conn) answerProduces() {
	size, ready := 0, 0
	for p := c.produces.head; p != nil && p.legsOut == 0 && !p.paced(); p = p.next {
		size, ready = size+p.prepareAnswer(), ready+1
	}
	var buf []byte
	if size > 0 {
		buf = c.shard.memory.get(size)[:0]
	}
	for range ready {
		p := c.produces.pop()
		p.count()
		buf = p.appendAnswer(buf)
		c.shard.memory.refund(p.cost())
		p.release()
	}
	if buf != nil {
		c.out.send(buf)
	}
}

// prepareAnswer returns the most that appendAnswer will add.
func (p *produce) prepareAnswer() (size int) {
	p.fillAnswer()
	switch {
	case p.mirrored():
		return p.fillAppendAnswer()
	case p.req.Acks == 0:
		return 0
	}
	return p.req.ResponseSize(p.header)
}

func (p *produce) appendAnswer(buf []byte) []byte {
	switch c := p.conn; {
	case p.mirrored():
		p.mirror.resp.ThrottleMillis = c.meter.throttleMillis()
		return wire.AppendResponse(buf, p.header, &p.mirror.resp)
	case p.req.Acks != 0:
		p.req.ThrottleMillis = c.meter.throttleMillis()
		return p.req.AppendResponse(buf, p.header)
	}
	if err := p.firstError(); err != nil {
		p.conn.refuse(fmt.Errorf("a Produce with acks=0 failed: %w", err)) // The only way to tell it.
	}
	return buf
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
