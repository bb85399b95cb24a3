package peer

import (
	"encoding/binary"
	"fmt"

	"millrace/netio"
)

// directRecv is the rest of a frame that is worth receiving straight into its buffer.
const directRecv = 16 << 10

// An inbound cuts a connection's bytes into frames. One that arrives in one piece is
// delivered from where it lies.
type inbound struct {
	conn  *Conn
	op    netio.Op
	total int64

	header    [HeaderSize]byte
	headerLen int
	size      int    // Of the body, once the header is whole.
	body      []byte // From the pool, for a frame that arrives in pieces.
}

func (in *inbound) start(c *Conn) {
	in.conn = c
	in.op = netio.Op{Kind: netio.Recv, Sock: c.op.Sock, Layer: c.op.Layer, Done: in.received}
	c.cfg.Loop.Submit(&in.op)
}

func (in *inbound) received(n int, err error) {
	c := in.conn
	if err != nil || c.err != nil {
		c.Fail(err)
		return
	}
	in.total += int64(n)
	if in.op.Buf == nil {
		in.take(in.op.Lent)
	} else if in.body = in.body[:len(in.body)+n]; len(in.body) == in.size {
		in.deliver(in.body)
	}
	if c.err != nil {
		return
	}
	if in.op.Buf = nil; in.body != nil && in.size-len(in.body) >= directRecv {
		in.op.Buf = in.body[len(in.body):in.size]
	}
	c.cfg.Loop.Submit(&in.op)
}

func (in *inbound) take(p []byte) {
	for len(p) > 0 && in.conn.err == nil {
		if in.headerLen < HeaderSize {
			n := copy(in.header[in.headerLen:], p)
			if in.headerLen, p = in.headerLen+n, p[n:]; in.headerLen < HeaderSize || !in.readHeader() {
				return
			}
		}
		if in.body == nil && len(p) >= in.size {
			body := p[:in.size:in.size]
			p = p[in.size:]
			in.deliver(body)
			continue
		}
		if in.body == nil {
			in.body = in.conn.cfg.Pool.Get(in.size)[:0]
		}
		n := min(len(p), in.size-len(in.body))
		if in.body, p = append(in.body, p[:n]...), p[n:]; len(in.body) == in.size {
			in.deliver(in.body)
		}
	}
}

func (in *inbound) readHeader() (ok bool) {
	in.size = int(binary.BigEndian.Uint32(in.header[:]))
	if limit := in.conn.cfg.MaxFrame; in.size > limit {
		in.conn.Fail(fmt.Errorf("a frame of %d bytes exceeds the limit of %d", in.size, limit))
		return false
	}
	return true
}

func (in *inbound) deliver(body []byte) {
	if in.headerLen = 0; !in.conn.draining {
		in.conn.cfg.OnFrame(Frame{in.header[HeaderSize-1], body})
	}
	in.discard()
}

func (in *inbound) keep(f Frame) (buf []byte) {
	if buf, in.body = in.body, nil; buf == nil {
		buf = in.conn.cfg.Pool.Get(len(f.Body))
		copy(buf, f.Body)
	}
	return buf
}

func (in *inbound) discard() {
	in.conn.cfg.Pool.Put(in.body)
	in.body = nil
}
