package broker

import (
	"cmp"
	"fmt"
	"net/netip"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

// A port is a listening socket, which may be let go of and taken again.
type port struct {
	addr netip.AddrPort // As bound.
	sock netio.Socket
	held bool
}

func (p *port) listen(sys netio.System) error {
	if p.held {
		return nil
	}
	sock, addr, err := sys.Listen(p.addr)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", p.addr, err)
	}
	*p = port{addr: addr, sock: sock, held: true}
	return nil
}

func (p *port) close(sys netio.System) {
	if p.held {
		sys.CloseSocket(p.sock)
		p.held = false
	}
}

// bind takes every address, so that a wrong one fails the start at once.
//
// A node of a cluster may wait long for the others, and gives its clients' ports back
// until it has registered. Clients take a refused connection as the cue to try another
// node, whereas they wait in a backlog, and some take an early close for a wrong
// protocol. A port that the kernel picked is kept: no client knows it yet.
func (n *Node) bind() error {
	for _, l := range n.cfg.Listeners {
		p := port{addr: l.Addr}
		if err := p.listen(n.sys); err != nil {
			return err
		}
		n.ports, n.addrs = append(n.ports, p), append(n.addrs, p.addr)
	}
	if !n.cfg.hasPeers() {
		return nil
	}
	n.peers.port.addr = n.cfg.Peers.Listen
	if err := n.peers.port.listen(n.sys); err != nil {
		return err
	}
	for i, l := range n.cfg.Listeners {
		if l.Addr.Port() != 0 {
			n.ports[i].close(n.sys)
		}
	}
	return nil
}

func (n *Node) openClientPorts() error {
	for i := range n.ports {
		if err := n.ports[i].listen(n.sys); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) closeClientPorts() {
	for i := range n.ports {
		n.ports[i].close(n.sys)
	}
}

// endpoints are the addresses that clients are told to dial.
func (n *Node) endpoints() (endpoints []metadata.Endpoint) {
	for i, l := range n.cfg.Listeners {
		endpoints = append(endpoints, metadata.Endpoint{
			Host:     cmp.Or(l.AdvertiseHost, n.addrs[i].Addr().Unmap().String()),
			Port:     int32(cmp.Or(l.AdvertisePort, int(n.addrs[i].Port()))),
			Protocol: l.Protocol(),
		})
	}
	return endpoints
}

// endpointOf is where the clients of one of this node's listeners reach b: at its
// listener of the same protocol, and the same rank among those. A visitor is given the first.
func (n *Node) endpointOf(b metadata.Broker, listener int) (metadata.Endpoint, bool) {
	if listener == noListener {
		return firstEndpoint(b)
	}
	protocol, rank := n.cfg.Listeners[listener].Protocol(), 0
	for _, earlier := range n.cfg.Listeners[:listener] {
		if earlier.Protocol() == protocol {
			rank++
		}
	}
	return b.Endpoint(protocol, rank)
}

func firstEndpoint(b metadata.Broker) (metadata.Endpoint, bool) {
	if len(b.Endpoints) == 0 {
		return metadata.Endpoint{}, false
	}
	return b.Endpoints[0], true
}
