package broker

import (
	"time"

	"millrace/engine"
	"millrace/netio"
)

// A splice is records that leave by sendfile, at a place in an answer's bytes.
type splice struct {
	at      int
	records engine.Range
}

// An outbound sends one buffer of answers at a time, with ranges of segments
// spliced into it.
type outbound struct {
	conn *conn
	op   netio.Op
	bufs [1][]byte

	buf     []byte // From the shard's memory; nil when there is nothing to send.
	sent    int
	splices []splice
	spliced int
	timings []answerTiming // Of the Produces that buf answers.

	progressed time.Duration
	moved      int // What op had moved at that time.
}

func (o *outbound) init(c *conn) {
	o.conn = c
	o.op = netio.Op{Sock: c.sock, Done: o.done}
}

func (o *outbound) busy() bool { return o.buf != nil }

// send takes over buf and o.splices. The outbound must not be busy.
func (o *outbound) send(buf []byte) {
	o.buf, o.sent, o.spliced = buf, 0, 0
	o.conn.shard.memory.answers += cap(buf)
	o.next()
}

func (o *outbound) next() {
	c, op := o.conn, &o.op
	end, more := len(o.buf), o.spliced < len(o.splices)
	if more {
		end = o.splices[o.spliced].at
	}
	op.Flags = 0
	switch {
	case c.state >= aborted || o.sent == end && !more:
		o.finish()
		return
	case o.sent < end:
		o.bufs[0], o.sent = o.buf[o.sent:end], end
		op.Kind, op.Bufs = netio.Send, o.bufs[:]
		if more {
			op.Flags = netio.More
		}
	default:
		r := &o.splices[o.spliced].records
		op.Kind, op.File, op.Pos, op.Len = netio.SendFile, r.File, r.Pos, int64(r.Len)
		if r.Recent {
			op.Flags = netio.Recent
		}
		o.spliced++
	}
	o.progressed, o.moved = c.shard.loop.Elapsed(), 0
	c.shard.loop.Submit(op)
}

func (o *outbound) done(_ int, err error) {
	if err != nil {
		if o.op.Kind == netio.SendFile {
			o.splices[o.spliced-1].records.Failed(o.conn.shard.loop, err)
		}
		o.conn.abort()
	}
	o.next()
}

func (o *outbound) finish() {
	c := o.conn
	for i := range o.splices {
		o.splices[i].records.Release(c.shard.loop)
	}
	c.shard.memory.answers -= cap(o.buf)
	c.shard.memory.put(o.buf)
	c.active = c.shard.loop.Elapsed()
	for _, t := range o.timings {
		t.end(&c.shard.counters.Produce, c.active)
	}
	o.buf, o.splices, o.timings, o.op.File = nil, o.splices[:0], o.timings[:0], nil
	c.wake()
}

// progressedAt is when the client was last seen to take bytes.
func (o *outbound) progressedAt(now time.Duration) time.Duration {
	if moved := o.op.Moved(); moved != o.moved {
		o.progressed, o.moved = now, moved
	}
	return o.progressed
}
