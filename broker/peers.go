package broker

import (
	"cmp"
	"net/netip"
	"sync/atomic"

	"millrace/replication/peer"
)

// maxHandovers bounds the connections on their way to shards, should one of those stall.
const maxHandovers = 16

// A peerGate takes other nodes' connections on the control loop, and passes each to
// the controller or to a shard. The caller of one that is closed here dials again.
type peerGate struct {
	node     *Node
	port     port
	listener *peer.Listener

	shardsRun bool
	handovers atomic.Int32
}

// advertised is the address that other nodes dial, or "".
func (g *peerGate) advertised() string {
	addr := g.port.addr
	if !addr.IsValid() {
		return ""
	}
	return cmp.Or(g.node.cfg.Peers.Advertise, netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()).String())
}

func (g *peerGate) open() {
	if n := g.node; g.port.held {
		g.listener = peer.Listen(peer.ListenerConfig{
			Sys: n.sys, Loop: n.control, Sock: g.port.sock, Self: n.identity, Logger: n.cfg.Logger, Accept: g.route,
		})
	}
}

func (n *Node) identity() peer.Identity {
	return peer.Identity{Cluster: n.controller.ClusterID(), Node: n.cfg.NodeID, Secret: n.cfg.Peers.Secret, TLS: n.cfg.Peers.TLS}
}

func (g *peerGate) route(sock peer.Socket, h peer.Hello) {
	switch n := g.node; {
	case h.Purpose == peer.Control:
		n.controller.Accept(sock, h)
	case h.Purpose == peer.Visit:
		n.reception.receive(sock, h.Visitor)
	case !g.shardsRun || h.Shard < 0 || int(h.Shard) >= len(n.shards) || g.handovers.Load() >= maxHandovers:
		sock.Close(n.sys)
	default:
		g.handovers.Add(1)
		s := n.shards[h.Shard]
		post(s.loop, func() {
			g.handovers.Add(-1)
			if s.refresh(); h.Purpose == peer.Calls {
				s.errands.relay.Accept(sock, h)
			} else {
				s.replicas.Accept(sock, h)
			}
		})
	}
}

func (g *peerGate) close(done func()) {
	g.node.reception.close(func() { g.stopListening(done) })
}

func (g *peerGate) stopListening(done func()) {
	if g.listener == nil {
		done()
		return
	}
	g.listener.Stop(func() {
		g.port.close(g.node.sys)
		done()
	})
}
