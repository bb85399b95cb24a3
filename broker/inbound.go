package broker

import (
	"errors"
	"io"
	"time"

	"millrace/netio"
)

const (
	// prefixSize covers a frame's size, request key and version, which is enough
	// to refuse it before it has cost any memory.
	prefixSize = 8
	// directRecv is the rest of a frame that is worth receiving straight into it.
	directRecv = 16 << 10
	// progressStep is how much more of a frame must arrive to restart its timeout.
	progressStep = 64 << 10
)

// A frame is the bytes of one request, after its size.
type frame struct {
	buf  []byte
	pass bool // It holds the shard's leave to exceed the memory budget.
}

// An inbound cuts a connection's bytes into frames. It has one receive in flight
// or none, and not asking for more is its back-pressure.
//
// A frame's buffer grows as its bytes arrive, never on the word of its size.
type inbound struct {
	conn *conn
	op   netio.Op

	prefix    [prefixSize]byte
	prefixLen int
	frame     frame
	size      int // Of the frame, once the prefix is whole.
	largest   int // Of the frames that have arrived whole.

	// backlog is bytes that arrived when they could not be taken. They are copied
	// here because nothing may wait while it holds a buffer of the loop's.
	backlog, backlogBuf []byte
	starved             bool        // It is in memory.waiting.
	paused              netio.Timer // Pending while a quota keeps it waiting.

	progressed  time.Duration
	progressLen int
}

func (in *inbound) init(c *conn) {
	in.conn = c
	in.op = netio.Op{Kind: netio.Recv, Sock: c.sock, Done: in.received}
	in.paused.Fire = in.unpause
}

func (in *inbound) pause(d time.Duration) { in.conn.shard.loop.After(&in.paused, d) }

func (in *inbound) unpause() {
	in.progressed = in.conn.shard.loop.Elapsed()
	in.conn.wake()
}

// midRequest reports whether the client owes the rest of a request.
func (in *inbound) midRequest() bool { return in.prefixLen > 0 && in.op.InFlight() }

// pull takes what it can from the backlog, and then receives more.
func (in *inbound) pull() {
	c := in.conn
	if in.op.InFlight() || in.starved || in.paused.Pending() {
		return
	}
	if !c.transport.ready {
		c.transport.shake()
		return
	}
	if in.backlogBuf != nil {
		if in.backlog = in.take(in.backlog); len(in.backlog) > 0 {
			return
		}
		c.shard.memory.put(in.backlogBuf)
		in.backlog, in.backlogBuf = nil, nil
	}
	if c.state != open {
		return
	}
	in.op.Buf = nil
	if buf := in.frame.buf; buf != nil && min(cap(buf), in.size)-len(buf) >= directRecv {
		in.op.Buf = buf[len(buf):min(cap(buf), in.size)]
	}
	c.shard.loop.Submit(&in.op)
}

func (in *inbound) received(n int, err error) {
	c := in.conn
	if c.shard.startTiming(c) {
		defer c.shard.stopTiming()
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, netio.ErrCanceled):
		c.abort()
		return
	case err != nil || c.state != open:
		c.finish()
		return
	case in.op.Buf != nil:
		in.frame.buf = in.frame.buf[:len(in.frame.buf)+n]
		in.arrived()
	default:
		if rest := in.take(in.op.Lent); len(rest) > 0 {
			in.backlogBuf = c.shard.memory.get(len(rest))
			in.backlog = in.backlogBuf[:copy(in.backlogBuf, rest)]
			return
		}
	}
	in.pull()
}

// take moves bytes into frames, and returns those that must wait.
func (in *inbound) take(p []byte) (rest []byte) {
	for len(p) > 0 && in.conn.state == open {
		if in.prefixLen < prefixSize {
			if in.prefixLen == 0 && !in.begin() {
				break
			}
			n := copy(in.prefix[in.prefixLen:], p)
			in.prefixLen, p = in.prefixLen+n, p[n:]
			in.checkPrefix()
			continue
		}
		if in.frame.buf == nil && !in.admit(p) {
			break
		}
		n := min(len(p), in.size-len(in.frame.buf))
		if len(in.frame.buf)+n > cap(in.frame.buf) && !in.tryGrow(n) {
			break
		}
		in.frame.buf, p = append(in.frame.buf, p[:n]...), p[n:]
		in.arrived()
	}
	return p
}

// firstCapacity trusts a client with as much as it has sent in one frame before,
// so that a steady producer's bytes are never moved.
func (in *inbound) firstCapacity(atHand int) int {
	m := &in.conn.shard.memory
	if trusted := min(in.size, netio.Capacity(in.largest)); trusted > atHand && m.plentiful() && m.fits(trusted) {
		return trusted
	}
	return min(in.size, atHand)
}

// nextCapacity is the size of buffer to move to when n more bytes do not fit.
func (in *inbound) nextCapacity(n int) int {
	need := len(in.frame.buf) + max(n, len(in.backlog))
	return min(in.size, max(netio.Capacity(need), min(4*need, largeFrame)))
}

func (in *inbound) tryGrow(n int) bool {
	m, capacity := &in.conn.shard.memory, in.nextCapacity(n)
	if in.frame.pass || m.fits(capacity) {
		in.grow(capacity)
		return true
	}
	in.starved = true
	m.await(in.conn)
	return false
}

// resume is called by memory when a starved frame may grow.
func (in *inbound) resume() {
	in.starved, in.progressed = false, in.conn.shard.loop.Elapsed()
	in.grow(in.nextCapacity(0))
	in.conn.wake()
}

func (in *inbound) grow(capacity int) {
	m, old := &in.conn.shard.memory, in.frame.buf
	buf := m.get(capacity)
	in.frame.buf = buf[:copy(buf, old)]
	if old != nil {
		m.put(old)
	}
}

// arrived is called when the frame has more bytes.
func (in *inbound) arrived() {
	have := len(in.frame.buf)
	// Others may be waiting for the pass, so its holder has one timeout for all the rest.
	if have-in.progressLen >= progressStep && !in.frame.pass {
		in.progressed, in.progressLen = in.conn.shard.loop.Elapsed(), have
	}
	if have < in.size {
		return
	}
	f := in.frame
	in.frame, in.prefixLen, in.largest = frame{}, 0, max(in.largest, in.size)
	in.conn.dispatch(f)
}

// discard frees what a closing connection has not made into requests.
func (in *inbound) discard() {
	m := &in.conn.shard.memory
	if in.starved {
		m.forget(in.conn)
	}
	in.conn.shard.loop.StopTimer(&in.paused)
	if in.prefixLen == prefixSize {
		in.conn.meter.Withdraw(in.conn.meter.now(), len(in.frame.buf))
	}
	m.release(&in.frame)
	m.put(in.backlogBuf)
	in.backlog, in.backlogBuf, in.starved, in.prefixLen = nil, nil, false, 0
}
