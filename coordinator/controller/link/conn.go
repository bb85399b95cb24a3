package link

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"millrace/coordinator/controller/wire"
	"millrace/netio"
	"millrace/replication/peer"
)

const (
	// maxFrame is also about the most that a ping waits behind.
	maxFrame = 256 << 10
	// maxQueued is the bytes waiting on one link at which it takes no more messages.
	maxQueued = 2 * MaxMessage
	// greetingTimeout ends a connection that has not become a link.
	greetingTimeout = 2 * time.Second
)

var errNoGreeting = errors.New("no answer in time")

// A conn is a Control connection: first a card and its reply, then perhaps a link.
type conn struct {
	*peer.Conn
	mesh     *Mesh
	node     int32 // Who proved to be there.
	deadline netio.Timer
	// call is set while this side waits for a reply, and peer once it is a link.
	call *call
	peer *Peer

	queue   []message
	queued  int
	partial []byte

	received int64 // As of the last tick.
	quiet    int   // Ticks since a byte arrived.
	rivals   []rival
	probes   probes
}

type message struct {
	kind Kind
	rest []byte
}

func (m *Mesh) newConn(sock peer.Socket, node int32) *conn {
	c := &conn{mesh: m, node: node}
	c.Conn = peer.NewConn(peer.ConnConfig{
		Sys: m.cfg.Sys, Loop: m.cfg.Loop, Sock: sock, Pool: m.pool, MaxFrame: maxFrame,
		OnFrame: c.onFrame, OnSent: c.pump, OnClose: c.closed,
	})
	c.deadline.Fire = func() { c.Fail(errNoGreeting) }
	m.cfg.Loop.After(&c.deadline, greetingTimeout)
	m.conns = append(m.conns, c)
	return c
}

func (c *conn) closed(err error) {
	m := c.mesh
	m.cfg.Loop.StopTimer(&c.deadline)
	m.conns = slices.DeleteFunc(m.conns, func(other *conn) bool { return other == c })
	switch {
	case c.call != nil:
		c.call.finish(Reply{}, err)
	case c.peer != nil:
		c.peer.unlink(err)
	}
	m.reportIfStopped()
}

func (c *conn) onFrame(f peer.Frame) {
	if err := c.take(Kind(f.Kind), f.Body); err != nil {
		c.mesh.Complain("closed a connection that broke the peer protocol", c.node, err)
		c.Fail(err)
	}
}

func (c *conn) take(kind Kind, body []byte) error {
	switch linked := c.peer != nil; {
	case linked && kind == pingFrame:
		return c.peer.pinged(body)
	case linked && kind == probeFrame && c.Queued() < maxQueued:
		c.Send(byte(echoFrame), nil)
		return nil
	case linked && kind == echoFrame:
		c.echoed()
		return nil
	case linked && kind&^more >= Raft && kind&^more <= Tell:
		return c.assemble(kind, body)
	case !linked && c.call != nil && kind == replyFrame:
		return c.call.replied(body)
	case !linked && c.call == nil && kind == cardFrame:
		return c.mesh.greeted(c, body)
	}
	return fmt.Errorf("an unexpected frame of kind %d", kind)
}

func (c *conn) assemble(kind Kind, body []byte) error {
	if limit := (kind &^ more).limit(); len(c.partial) > limit-len(body) {
		return fmt.Errorf("a message of more than %d bytes", limit)
	}
	if kind&more != 0 {
		c.partial = append(c.partial, body...)
		return nil
	}
	if c.partial != nil {
		body, c.partial = append(c.partial, body...), nil
	}
	return c.mesh.cfg.Received(c.peer, kind, body)
}

func (c *conn) enqueue(kind Kind, body []byte) bool {
	if c.queued >= maxQueued || len(body) > kind.limit() {
		return false
	}
	c.queue, c.queued = append(c.queue, message{kind, body}), c.queued+len(body)
	c.pump()
	return true
}

// pump gives the connection only a frame or so at a time.
func (c *conn) pump() {
	for len(c.queue) > 0 && c.Queued() < maxFrame && c.peer != nil {
		next := &c.queue[0]
		kind, part := next.kind, next.rest[:min(len(next.rest), maxFrame)]
		if next.rest = next.rest[len(part):]; len(next.rest) > 0 {
			kind |= more
		} else {
			*next, c.queue = message{}, c.queue[1:]
		}
		c.queued -= len(part)
		c.Send(byte(kind), part)
	}
}

// hearingTicks is the silence after which a node no longer claims to hear a link.
const hearingTicks = 3

func (c *conn) ping() {
	if c.Queued() < 4*maxFrame {
		c.Send(byte(pingFrame), wire.Encode(ping{c.mesh.cfg.Status(), c.quiet < hearingTicks}))
	}
}

func (c *conn) tick() {
	if c.quiet++; c.Received() != c.received {
		c.received, c.quiet = c.Received(), 0
	}
	if c.quiet >= c.mesh.cfg.SilentTicks {
		c.Fail(errors.New("it has gone silent"))
	}
	c.ping()
}
