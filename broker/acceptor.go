package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"millrace/coordinator/access"
	"millrace/netio"
)

// acceptRetry is the pause after accepting has failed, as for lack of descriptors.
const acceptRetry = 100 * time.Millisecond

// connectPatience is how long a connection may wait for the rate of connections to allow it, as in Kafka.
const connectPatience = time.Second

// The acceptor takes connections on the first shard, holds them to the limits,
// and deals each to the shard that has fewest.
type acceptor struct {
	node       *Node
	loop       *netio.Loop
	complaints *complaints
	ops        []netio.Op // By listener.
	retry      netio.Timer

	limit     int
	total     int
	byShard   []int
	byAddress map[netip.Addr]int

	stopped func() // Set by stop.
}

func newAcceptor(n *Node) *acceptor {
	a := &acceptor{
		node: n, loop: n.shards[0].loop, complaints: &n.shards[0].complaints, limit: n.cfg.maxConnections(),
		byShard: make([]int, len(n.shards)), byAddress: map[netip.Addr]int{},
	}
	a.retry.Fire = a.start
	for i, p := range n.ports {
		a.ops = append(a.ops, netio.Op{Kind: netio.Accept, Sock: p.sock, Done: func(n int, err error) { a.accepted(i, netio.Socket(n), err) }})
	}
	return a
}

func (a *acceptor) start() {
	for i := range a.ops {
		if !a.ops[i].InFlight() {
			a.loop.Submit(&a.ops[i])
		}
	}
}

func (a *acceptor) accepted(listener int, sock netio.Socket, err error) {
	switch {
	case err == nil:
		a.admit(listener, sock)
	case a.stopped != nil:
		a.reportIfStopped()
	default:
		a.complaints.closed(netip.AddrPort{}, fmt.Errorf("cannot accept: %w", err))
		a.loop.After(&a.retry, acceptRetry)
	}
}

func (a *acceptor) admit(listener int, sock netio.Socket) {
	n := a.node
	client, err := n.sys.PeerAddr(sock)
	if err != nil { // It has gone already.
		n.sys.CloseSocket(sock)
		return
	}
	wait, err := a.checkLimits(client.Addr())
	if err != nil {
		a.complaints.closed(client, err)
		n.sys.CloseSocket(sock)
		return
	}
	index := slices.Index(a.byShard, slices.Min(a.byShard))
	a.count(index, client.Addr(), 1)
	c := newConn(n.shards[index], sock, client, listener)
	c.closed.Run = func() { a.count(index, client.Addr(), -1) }
	post(c.shard.loop, func() { c.open(wait) })
}

// checkLimits returns how long a connection waits before it is read.
func (a *acceptor) checkLimits(client netip.Addr) (time.Duration, error) {
	switch limits := &a.node.limits; {
	case a.total >= limits.MaxConnections:
		return 0, fmt.Errorf("there are %d connections, the limit set by max.connections", a.total)
	case a.total >= a.limit:
		return 0, fmt.Errorf("there are %d connections, all that the limit on open files allows", a.total)
	case a.byAddress[client] >= limits.MaxConnectionsPerIP:
		return 0, errors.New("its address is at the limit set by max.connections.per.ip")
	}
	return a.checkRates(client.Unmap().WithZone(""))
}

// checkRates asks the address's quota first, so that what it refuses costs the others nothing.
func (a *acceptor) checkRates(client netip.Addr) (wait time.Duration, _ error) {
	n, now := a.node, a.loop.Elapsed()
	if q, ok := n.image.Load().Quotas().ForAddress(client); ok {
		if wait, ok = n.ledger.Connect(now, q, connectPatience); !ok {
			return 0, errors.New("its address is over its connection_creation_rate")
		}
	}
	if n.limits.MaxConnectionRate == 0 {
		return wait, nil
	}
	shared, ok := n.ledger.Connect(now, access.Quota{Rate: float64(n.limits.MaxConnectionRate)}, connectPatience)
	if !ok {
		return 0, errors.New("connections are arriving faster than max.connection.creation.rate")
	}
	return max(wait, shared), nil
}

func (a *acceptor) count(shard int, client netip.Addr, change int) {
	a.total += change
	a.byShard[shard] += change
	if a.byAddress[client] += change; a.byAddress[client] == 0 {
		delete(a.byAddress, client)
	}
}

// stop calls done once no more connections can be dealt.
func (a *acceptor) stop(done func()) {
	a.stopped = done
	a.loop.StopTimer(&a.retry)
	for i := range a.ops {
		a.loop.Cancel(&a.ops[i])
	}
	a.reportIfStopped()
}

func (a *acceptor) reportIfStopped() {
	for i := range a.ops {
		if a.ops[i].InFlight() {
			return
		}
	}
	a.stopped()
}
