package relay

import (
	"errors"
	"slices"
	"time"

	"millrace/netio"
	"millrace/replication/peer"
)

// A frame's body is the number of a call, and then the request or the answer.
const (
	callFrame = iota + 1
	answerFrame

	idSize = 8
)

const (
	// MaxMessage bounds a request and an answer.
	MaxMessage = 64 << 10
	// maxCalls and maxBytes bound what is unanswered on one connection.
	maxCalls, maxBytes = 4096, 4 << 20
	// maxCallers bounds the connections from one node, which needs one for each shard and lane.
	maxCallers = 2048
)

// The errors of a call, besides those of its connection.
var (
	ErrBusy    = errors.New("too many calls are unanswered")
	ErrTimeout = errors.New("no answer in time")

	errBadFrame = errors.New("a malformed frame")
)

// Config describes a Relay.
type Config struct {
	Sys  netio.System
	Loop *netio.Loop
	Self peer.Identity
	// Timeout is longer than Serve ever takes. A call that passes it ends its connection.
	Timeout time.Duration
	// Serve gets a request, valid until it returns, and calls answer once. An error ends
	// the connection instead.
	Serve func(request []byte, answer func([]byte)) error
}

// An Address is a shard of another node.
type Address struct {
	Node, Shard int32
	Addr        string
	// Calls in different lanes share no connection, and so no bound.
	Lane int32
}

// A Relay is one shard's end of all calls.
type Relay struct {
	cfg     Config
	pool    *netio.Pool
	lines   []*line
	callers []*caller
	scratch []byte
	closed  func() // Set by Close.
}

// New returns a relay that has no connections yet.
func New(cfg Config) *Relay { return &Relay{cfg: cfg, pool: netio.NewPool(4 * MaxMessage)} }

// Call copies a request and sends it. Unless it returns an error, done runs later, with
// an answer that is valid until it returns.
func (r *Relay) Call(to Address, request []byte, done func(answer []byte, err error)) error {
	if r.closed != nil {
		return peer.ErrClosed
	}
	i := slices.IndexFunc(r.lines, func(l *line) bool { return l.to == to && l.err == nil })
	if i < 0 {
		i, r.lines = len(r.lines), append(r.lines, dial(r, to))
	}
	return r.lines[i].call(request, done)
}

// HangUp ends the connections to and from a node, and so fails the calls to it.
func (r *Relay) HangUp(node int32) { r.hangUp(func(other int32) bool { return other == node }) }

func (r *Relay) hangUp(matches func(node int32) bool) {
	for _, l := range r.lines {
		if matches(l.to.Node) {
			l.fail(peer.ErrClosed)
		}
	}
	for _, c := range r.callers {
		if matches(c.node) {
			c.conn.Close()
		}
	}
}

// Close ends every connection, and calls done when every call has failed.
func (r *Relay) Close(done func()) {
	r.closed = done
	r.hangUp(func(int32) bool { return true })
	r.reportIfClosed()
}

func (r *Relay) reportIfClosed() {
	if r.closed != nil && len(r.lines)+len(r.callers) == 0 {
		r.pool.Trim()
		r.closed()
	}
}

func (r *Relay) newConn(sock peer.Socket, onFrame func(peer.Frame), onClose func(error)) *peer.Conn {
	return peer.NewConn(peer.ConnConfig{
		Sys: r.cfg.Sys, Loop: r.cfg.Loop, Sock: sock, Pool: r.pool, MaxFrame: idSize + MaxMessage, OnFrame: onFrame, OnClose: onClose,
	})
}
