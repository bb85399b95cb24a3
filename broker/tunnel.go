package broker

import (
	"context"
	"fmt"
	"net"
	"slices"

	"millrace/netio"
	"millrace/netio/secure"
	"millrace/replication/peer"
)

const (
	// maxTunnelHandshakes is how many a node has under way with one other. A peer listener
	// takes few at a time, and a burst of visits must not push replication's out.
	maxTunnelHandshakes = 2
	// tunnelFiles are the far end of a pair, and the peer's socket.
	tunnelFiles = 2

	requestChunk = 4 << 10
	answerChunk  = 32 << 10
)

func (r *reception) dialPeer(ctx context.Context, v Visitor, node int32) (net.Conn, error) {
	n := r.node
	if !n.lifecycle.serving.Load() {
		return nil, ErrNotServing
	}
	b, ok := n.image.Load().Broker(node)
	if !ok || b.Peer == "" {
		return nil, fmt.Errorf("node %d is not in this cluster", node)
	}
	tokens := r.handshakesWith(node)
	select {
	case tokens <- struct{}{}:
		defer func() { <-tokens }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, err := r.pair(ctx, v, tunnelFiles, func(s *shard, sock netio.Socket, release func(), done func(error)) {
		t := &tunnel{shard: s, set: &r.tunnels[s.index], near: sock, release: release, opened: done}
		t.open(b.Peer, node, peer.Visitor{Principal: v.who.Principal, Host: v.who.Host})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot reach node %d: %w", node, err)
	}
	return c, nil
}

func (r *reception) handshakesWith(node int32) chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dialing[node] == nil {
		r.dialing[node] = make(chan struct{}, maxTunnelHandshakes)
	}
	return r.dialing[node]
}

// tunnels are those of one shard.
type tunnels struct {
	open   []*tunnel
	closed func() // Set by close.
}

func (ts *tunnels) close(done func()) {
	ts.closed = done
	for _, t := range ts.open {
		t.abort()
	}
	ts.reportIfClosed()
}

func (ts *tunnels) remove(t *tunnel) {
	ts.open = slices.DeleteFunc(ts.open, func(other *tunnel) bool { return other == t })
	ts.reportIfClosed()
}

func (ts *tunnels) reportIfClosed() {
	if ts.closed != nil && len(ts.open) == 0 {
		ts.closed()
	}
}

// A tunnel copies a visit's bytes to and from another node, until either side ends. Its
// methods stand in the order in which they run.
type tunnel struct {
	shard   *shard
	set     *tunnels
	release func()
	opened  func(error)

	dial      peer.Dial
	near, far netio.Socket
	stream    *secure.Stream // Over far, or nil.
	requests  pump
	answers   pump
	aborted   bool
}

func (t *tunnel) open(addr string, node int32, v peer.Visitor) {
	s := t.shard
	t.set.open = append(t.set.open, t)
	t.dial = peer.Dial{
		Sys: s.node.sys, Loop: s.loop, Self: s.node.identity(), Addr: addr, Node: node, Purpose: peer.Visit, Visitor: v, Done: t.dialed,
	}
	t.dial.Start()
}

func (t *tunnel) dialed(sock peer.Socket, _ peer.Hello, err error) {
	if t.opened(err); err != nil {
		t.finish()
		return
	}
	t.far, t.stream = sock.Unwrap(t.shard.loop, t.shard.memory.pool)
	t.requests.init(t, t.near, t.far, requestChunk)
	t.answers.init(t, t.far, t.near, answerChunk)
	if t.stream != nil {
		t.requests.send.Layer, t.answers.recv.Layer = t.stream, t.stream
	}
	t.shard.loop.Submit(&t.requests.recv)
	t.shard.loop.Submit(&t.answers.recv)
}

func (t *tunnel) ops() []*netio.Op {
	return []*netio.Op{&t.requests.recv, &t.requests.send, &t.answers.recv, &t.answers.send}
}

func (t *tunnel) abort() {
	t.aborted = true
	t.dial.Abort()
	for _, op := range t.ops() {
		t.shard.loop.Cancel(op)
	}
}

// stopped is called by each pump as it ends.
func (t *tunnel) stopped() {
	switch t.abort(); {
	case slices.ContainsFunc(t.ops(), (*netio.Op).InFlight):
	case t.stream != nil:
		t.stream.Close(t.hangUp)
	default:
		t.hangUp()
	}
}

func (t *tunnel) hangUp() {
	t.shard.node.sys.CloseSocket(t.far)
	t.finish()
}

func (t *tunnel) finish() {
	t.shard.node.sys.CloseSocket(t.near)
	t.release()
	t.set.remove(t)
}

// A pump is one direction of a tunnel. It receives nothing while it sends.
type pump struct {
	tunnel     *tunnel
	recv, send netio.Op
	buf        []byte
	bufs       [1][]byte
}

func (p *pump) init(t *tunnel, from, to netio.Socket, chunk int) {
	p.tunnel, p.buf = t, make([]byte, chunk) // Not from the pool: idle visits must not hold up clients.
	p.recv = netio.Op{Kind: netio.Recv, Sock: from, Buf: p.buf, Done: p.received}
	p.send = netio.Op{Kind: netio.Send, Sock: to, Done: p.sent}
}

func (p *pump) received(n int, err error) {
	p.bufs[0] = p.buf[:n]
	p.send.Bufs = p.bufs[:]
	p.proceed(&p.send, err)
}

func (p *pump) sent(_ int, err error) {
	p.recv.Buf = p.buf
	p.proceed(&p.recv, err)
}

func (p *pump) proceed(next *netio.Op, err error) {
	if t := p.tunnel; err != nil || t.aborted {
		t.stopped()
	} else {
		t.shard.loop.Submit(next)
	}
}
