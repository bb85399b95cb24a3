package peer

import (
	"encoding/binary"
	"errors"

	"millrace/netio"
)

// A frame is the length of its body, its kind, and its body:
//
//	0        4      5
//	| length | kind | body ...
const HeaderSize = 5

// ErrClosed is the error of a connection that its owner closed.
var ErrClosed = errors.New("the connection was closed on this side")

// A Frame is one message.
type Frame struct {
	Kind byte
	Body []byte // Valid until OnFrame returns, unless it is kept.
}

// ConnConfig describes a Conn.
type ConnConfig struct {
	Sys  netio.System
	Loop *netio.Loop
	Sock Socket
	Pool *netio.Pool
	// MaxFrame bounds the body of a frame that arrives.
	MaxFrame int
	OnFrame  func(Frame)
	// OnSent, if set, is called when all that was queued has been sent.
	OnSent func()
	// OnClose is called once, from the loop, after the socket is closed.
	OnClose func(error)
}

// A Conn carries frames both ways. It always reads, so what bounds the frames that
// its owner keeps is the owner's protocol.
type Conn struct {
	cfg ConnConfig
	in  inbound

	op       netio.Op
	waiting  [][]byte // Buffers from the pool.
	sending  [][]byte
	iovecs   [][]byte // A copy of sending, which op uses up.
	queued   int
	flushing netio.Task

	draining bool  // It closes once all is sent.
	err      error // Set once it is closing.
	closed   bool
}

// NewConn takes over a socket that has shaken hands.
func NewConn(cfg ConnConfig) *Conn {
	c := &Conn{cfg: cfg}
	c.op = netio.Op{Kind: netio.Send, Sock: cfg.Sock.raw, Done: c.sent}
	if stream := cfg.Sock.stream; stream != nil {
		stream.Move(cfg.Loop, cfg.Pool)
		c.op.Layer = stream
	}
	c.flushing.Run = c.flush
	c.in.start(c)
	return c
}

// AppendHeader begins a frame. SealFrame completes it.
func AppendHeader(buf []byte, kind byte) []byte { return append(buf, 0, 0, 0, 0, kind) }

// SealFrame sets the length of a frame that starts with AppendHeader's bytes.
func SealFrame(frame []byte) { binary.BigEndian.PutUint32(frame, uint32(len(frame)-HeaderSize)) }

// Send queues a copy of a frame. All that is queued in one turn leaves together.
func (c *Conn) Send(kind byte, body []byte) {
	size := HeaderSize + len(body)
	var buf []byte
	if last := len(c.waiting) - 1; last >= 0 && cap(c.waiting[last])-len(c.waiting[last]) >= size {
		buf, c.waiting = c.waiting[last], c.waiting[:last]
		c.queued -= len(buf)
	} else {
		buf = c.cfg.Pool.Get(size)[:0]
	}
	buf = append(AppendHeader(buf, kind), body...)
	SealFrame(buf[len(buf)-size:])
	c.SendBuffer(buf)
}

// SendBuffer queues whole frames in a buffer from the pool, and takes it over.
func (c *Conn) SendBuffer(frames []byte) {
	if c.err != nil {
		c.cfg.Pool.Put(frames)
		return
	}
	c.waiting, c.queued = append(c.waiting, frames), c.queued+len(frames)
	c.cfg.Loop.Defer(&c.flushing)
}

// Queued is the number of bytes that have yet to be sent.
func (c *Conn) Queued() int { return c.queued }

// Received counts the bytes that have arrived, whether or not their frame is whole.
func (c *Conn) Received() int64 { return c.in.total }

// Keep is called from OnFrame. It returns the body in a buffer from the pool, which
// is the caller's to put back.
func (c *Conn) Keep(f Frame) []byte { return c.in.keep(f) }

// Close drops what is queued. No frame is delivered afterwards.
func (c *Conn) Close() { c.Fail(ErrClosed) }

// CloseAfterSending is Close once what is queued has been sent. The caller bounds the
// wait, by calling Close.
func (c *Conn) CloseAfterSending() {
	c.draining = true
	c.cfg.Loop.Defer(&c.flushing)
}

// Fail is Close with an error for OnClose.
func (c *Conn) Fail(err error) {
	if c.err == nil {
		c.err = err
		c.cfg.Loop.Cancel(&c.op)
		c.cfg.Loop.Cancel(&c.in.op)
	}
	c.cfg.Loop.Defer(&c.flushing)
}

// maxIovecs is well below what one call may gather.
const maxIovecs = 256

func (c *Conn) flush() {
	switch {
	case c.op.InFlight():
	case c.err != nil:
		c.closeIfIdle()
	case len(c.waiting) > 0:
		n := min(len(c.waiting), maxIovecs)
		c.sending = append(c.sending, c.waiting[:n]...)
		c.waiting = append(c.waiting[:0], c.waiting[n:]...)
		c.iovecs = append(c.iovecs[:0], c.sending...)
		c.op.Bufs = c.iovecs
		c.cfg.Loop.Submit(&c.op)
	case c.draining:
		c.Close()
	}
}

func (c *Conn) sent(_ int, err error) {
	c.sending = c.release(c.sending)
	switch {
	case err != nil || c.err != nil:
		c.Fail(err)
	case len(c.waiting) > 0 || c.draining:
		c.cfg.Loop.Defer(&c.flushing)
	case c.cfg.OnSent != nil:
		c.cfg.OnSent()
	}
}

func (c *Conn) release(bufs [][]byte) [][]byte {
	for _, buf := range bufs {
		c.queued -= len(buf)
		c.cfg.Pool.Put(buf)
	}
	return bufs[:0]
}

// closeIfIdle waits until no operation names the socket, whose number will be reused.
func (c *Conn) closeIfIdle() {
	if c.closed || c.in.op.InFlight() {
		return
	}
	c.closed, c.waiting = true, c.release(c.waiting)
	c.in.discard()
	if stream := c.cfg.Sock.stream; stream != nil {
		stream.Close(c.closeSocket)
	} else {
		c.closeSocket()
	}
}

func (c *Conn) closeSocket() {
	c.cfg.Sock.Close(c.cfg.Sys)
	c.cfg.OnClose(c.err)
}
