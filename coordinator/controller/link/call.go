package link

import (
	"slices"

	"millrace/coordinator/controller/wire"
	"millrace/netio"
	"millrace/replication/peer"
)

// A call dials a node, shows this one's card and waits for the reply.
type call struct {
	mesh *Mesh
	dial peer.Dial
	conn *conn // Set once the card is on its way.
	// done is nil once the call is given up. The connection is closed after it, unless
	// it has made that a link.
	done func(*conn, Reply, error)
}

// Ask shows this node's card at an address, where node is expected unless it is
// negative. done runs later and in bounded time, unless the mesh stops first.
func (m *Mesh) Ask(addr string, node int32, done func(Reply, error)) {
	m.call(addr, node, func(_ *conn, r Reply, err error) { done(r, err) })
}

func (m *Mesh) call(addr string, node int32, done func(*conn, Reply, error)) *call {
	self := m.cfg.Card()
	c := &call{mesh: m, done: done}
	c.dial = peer.Dial{
		Sys: m.cfg.Sys, Loop: m.cfg.Loop, Self: peer.Identity{Cluster: self.Cluster, Node: self.Node, Secret: m.cfg.Secret, TLS: m.cfg.TLS},
		Addr: addr, Node: node, Purpose: peer.Control, Done: c.dialed,
	}
	m.calls = append(m.calls, c)
	c.dial.Start()
	return c
}

func (c *call) dialed(sock peer.Socket, h peer.Hello, err error) {
	if err == nil && c.done == nil {
		sock.Close(c.mesh.cfg.Sys)
		err = netio.ErrCanceled
	}
	if err != nil {
		c.finish(Reply{}, err)
		c.mesh.reportIfStopped()
		return
	}
	c.conn = c.mesh.newConn(sock, h.Node)
	c.conn.call = c
	c.conn.Send(byte(cardFrame), wire.Encode(c.mesh.cfg.Card()))
}

func (c *call) replied(body []byte) error {
	r, err := wire.Decode[Reply](body)
	if err != nil || r.Card.Node != c.conn.node {
		return wire.ErrMalformed
	}
	if c.finish(r, nil); c.conn.peer == nil {
		c.conn.Close()
	}
	return nil
}

func (c *call) finish(r Reply, err error) {
	c.mesh.calls = slices.DeleteFunc(c.mesh.calls, func(other *call) bool { return other == c })
	if c.conn != nil {
		c.conn.call = nil
	}
	if c.done != nil {
		c.done(c.conn, r, err)
	}
}

func (c *call) giveUp() {
	c.done = nil
	if c.dial.Abort(); c.conn != nil {
		c.conn.Close()
	}
}
