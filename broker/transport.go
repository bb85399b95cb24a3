package broker

import (
	"errors"
	"fmt"
	"io"

	"millrace/netio/secure"
)

var errSlowHandshake = errors.New("it has not finished its TLS handshake within login.timeout.ms")

// A transport is a connection's TLS, if its listener has any. Once that is set up, it is
// a layer under the operations of the inbound and the outbound, which know nothing of it.
type transport struct {
	conn    *conn
	stream  *secure.Stream
	ready   bool // Requests may be read.
	shaking bool
}

func (t *transport) init(c *conn) {
	t.conn, t.ready = c, c.login.listener().TLS == nil
}

// resume takes up a session that has shaken hands.
func (t *transport) resume(stream *secure.Stream) {
	t.stream, t.ready, t.conn.in.op.Layer, t.conn.out.op.Layer = stream, true, stream, stream
}

// shake begins the handshake, unless it has begun.
func (t *transport) shake() {
	if t.stream != nil {
		return
	}
	c, s := t.conn, t.conn.shard
	t.stream = secure.Server(secure.Config{
		Loop: s.loop, Sock: c.sock, Pool: s.memory.pool, TLS: s.node.cfg.Listeners[c.listener].TLS(),
		Scarce: func() bool { return !s.memory.plentiful() },
	})
	t.shaking = true
	t.stream.Handshake(t.shaken)
}

func (t *transport) shaken(err error) {
	c := t.conn
	if t.shaking = false; err == nil {
		err = c.login.secured(t.stream.State())
	}
	switch {
	case errors.Is(err, io.EOF): // A probe of the port.
		c.finish()
	case err != nil:
		c.refuse(fmt.Errorf("TLS: %w", err))
	default:
		t.resume(t.stream)
		c.wake()
	}
}

func (t *transport) abort() {
	if t.shaking {
		t.stream.Abort()
	}
}

// close calls done once no operation names the socket.
func (t *transport) close(done func()) {
	if t.stream == nil {
		done()
		return
	}
	t.stream.Close(done)
}
