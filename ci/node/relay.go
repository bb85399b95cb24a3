package node

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// A relay passes bytes to a listener and back, and counts the connections.
type relay struct {
	addr, target string
	accepted     atomic.Int64
}

func startRelay(t *testing.T, addr, target string) *relay {
	listener, err := net.Listen("tcp", addr)
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: addr, target: target}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.accepted.Add(1)
			go r.carry(client)
		}
	}()
	return r
}

// carry ends when either side does. The client sees a failure as a closed connection.
func (r *relay) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// Connections is how many a Relayed node has had at its SASLSSL listener.
func (n *Node) Connections() int { return int(n.cfg.site.relay.accepted.Load()) }
