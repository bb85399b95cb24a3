package secure

import (
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"millrace/netio"
)

const (
	recordSize = 16 << 10 // The most plaintext in one record.
	// recordOverhead covers a header, a nonce, a tag and padding, under any cipher.
	recordOverhead = 128
	// bulkSize is the buffer for one large transfer, which still fits the processor's cache.
	bulkSize = 256 << 10
	// closeTimeout bounds the wait for room to say goodbye in.
	closeTimeout = 50 * time.Millisecond
)

// Config describes a Stream.
type Config struct {
	Loop *netio.Loop
	Sock netio.Socket
	// Pool is nil for a Stream that will Move.
	Pool *netio.Pool
	TLS  *tls.Config
	// Head is what a server's owner has read already, to see whether this is TLS.
	Head []byte
	// Scarce, if it is set, reports whether memory is short. Transfers then go a record
	// at a time, so that peers who stall them hold little.
	Scarce func() bool
}

// A Stream is one TLS connection.
type Stream struct {
	cfg  Config
	conn *tls.Conn
	wire wire

	shake       *handshake // While there is one.
	established bool
	in          opener
	out         sealer
}

// Server returns the end of a connection that was accepted.
func Server(cfg Config) *Stream { return newStream(cfg, tls.Server, false) }

// Client returns the end of a connection that was dialed.
func Client(cfg Config) *Stream { return newStream(cfg, tls.Client, true) }

func newStream(cfg Config, wrap func(net.Conn, *tls.Config) *tls.Conn, dialed bool) *Stream {
	if !cfg.TLS.DynamicRecordSizingDisabled { // Small first records help only a browser.
		cfg.TLS = cfg.TLS.Clone()
		cfg.TLS.DynamicRecordSizingDisabled = true
	}
	s := &Stream{cfg: cfg}
	s.conn, s.wire.dialed = wrap(&s.wire, cfg.TLS), dialed
	s.in.init(s)
	s.out.init(s)
	return s
}

// State describes the session, once the handshake is done.
func (s *Stream) State() tls.ConnectionState { return s.conn.ConnectionState() }

// Submit implements [netio.Layer].
func (s *Stream) Submit(op *netio.Op) {
	switch {
	case !s.established:
		panic("secure: an operation outside the session")
	case op.Kind == netio.Recv:
		s.in.submit(op)
	case op.Kind == netio.Send || op.Kind == netio.SendFile:
		s.out.submit(op)
	default:
		panic(fmt.Sprintf("secure: operation of kind %d", op.Kind))
	}
}

// Cancel implements [netio.Layer]. An attempt that is not waiting for the socket ends
// soon by itself.
func (s *Stream) Cancel(op *netio.Op) {
	if op.Kind == netio.Recv {
		s.cfg.Loop.Cancel(&s.in.recv)
	} else {
		s.cfg.Loop.Cancel(&s.out.send)
	}
}

// Move gives a Stream that was made without a pool to the loop that calls. It must have
// no operation in flight. Bytes that have arrived come along.
func (s *Stream) Move(loop *netio.Loop, pool *netio.Pool) {
	if s.cfg.Pool != nil {
		panic("secure: a stream cannot take its pool's buffers to another loop")
	}
	s.cfg.Loop, s.cfg.Pool, s.in.buf = loop, pool, nil
	owed := s.wire.out
	s.wire.pool, s.wire.out = pool, nil
	_, _ = s.wire.Write(owed)
}

// Close tells the other end, if the socket takes that at once, and frees the buffers.
// No handshake or operation may be in flight. done runs soon, but not before Close has
// returned, and then the owner may close the socket.
func (s *Stream) Close(done func()) {
	s.in.release()
	if s.established && s.out.err == nil {
		_ = s.conn.CloseWrite() // Which only writes to memory.
	}
	s.established = false
	loop, last := s.cfg.Loop, s.wire.take()
	if len(last) == 0 || s.out.err != nil {
		s.wire.put(last)
		loop.Defer(&netio.Task{Run: done})
		return
	}
	op := &netio.Op{Kind: netio.Send, Sock: s.cfg.Sock, Bufs: [][]byte{last}}
	timer := &netio.Timer{Fire: func() { loop.Cancel(op) }}
	op.Done = func(int, error) {
		loop.StopTimer(timer)
		s.wire.put(last)
		done()
	}
	loop.Submit(op)
	loop.After(timer, closeTimeout)
}

// bulk is the size of buffer that a transfer may take now.
func (s *Stream) bulk() int {
	if s.cfg.Scarce != nil && s.cfg.Scarce() {
		return 2 * recordSize
	}
	return bulkSize
}
