package simio

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"millrace/netio"
)

// A socket is a process's descriptor for a listener or a connection.
type socket struct {
	conn *endpoint // Nil in a listener.

	port    uint16
	backlog []*endpoint

	reader, writer *attempt // An Accept counts as a reader.
}

// adopt gives s the lowest free number, as a kernel does.
func (p *Process) adopt(s *socket) netio.Socket {
	if s.conn != nil {
		s.conn.socket = s
	}
	number := slices.Index(p.sockets, nil)
	if number < 0 {
		number, p.sockets = len(p.sockets), append(p.sockets, nil)
	}
	p.sockets[number] = s
	return netio.Socket(number + firstSocket)
}

// firstSocket keeps the zero Socket from ever being valid.
const firstSocket = 3

func (p *Process) socket(number netio.Socket) *socket {
	i := int(number) - firstSocket
	if i < 0 || i >= len(p.sockets) || p.sockets[i] == nil {
		panic(fmt.Sprintf("simio: socket %d is not open", number))
	}
	return p.sockets[i]
}

func (p *Process) listener(port uint16) *socket {
	for _, s := range p.sockets {
		if s != nil && s.conn == nil && s.port == port {
			return s
		}
	}
	return nil
}

func (m *Machine) ephemeralPort() uint16 {
	m.nextPort++
	return 1<<15 | m.nextPort
}

// Listen implements netio.System. All of a machine's addresses share their ports.
func (p *Process) Listen(addr netip.AddrPort) (netio.Socket, netip.AddrPort, error) {
	ip, port := addr.Addr(), addr.Port()
	if ip != p.machine.addr && !ip.IsUnspecified() && !ip.IsLoopback() {
		return 0, addr, fmt.Errorf("listen on %v: %w", addr, syscall.EADDRNOTAVAIL)
	}
	if port == 0 {
		port = p.machine.ephemeralPort()
	}
	if p.listener(port) != nil {
		return 0, addr, fmt.Errorf("listen on %v: %w", addr, syscall.EADDRINUSE)
	}
	return p.adopt(&socket{port: port}), netip.AddrPortFrom(ip, port), nil
}

// PeerAddr implements netio.System.
func (p *Process) PeerAddr(number netio.Socket) (netip.AddrPort, error) {
	if e := p.socket(number).conn; e != nil && !e.broken {
		return e.peer.addr, nil
	}
	return netip.AddrPort{}, syscall.ENOTCONN
}

// CloseSocket implements netio.System.
func (p *Process) CloseSocket(number netio.Socket) {
	if p.dead {
		return
	}
	s := p.socket(number)
	for _, a := range []*attempt{s.reader, s.writer} {
		if a != nil && !a.driver.loop.Stopped() {
			panic(fmt.Sprintf("simio: socket %d closed with an operation of kind %d in flight", number, a.op.Kind))
		}
	}
	p.sockets[number-firstSocket] = nil
	s.close()
}

func (s *socket) close() {
	if s.conn != nil {
		s.conn.close()
	}
	for _, e := range s.backlog {
		e.abort()
	}
}

// vanish is what a power cut does to a socket: nothing more leaves it.
func (s *socket) vanish() {
	if s.conn != nil {
		s.conn.vanish()
	}
	for _, e := range s.backlog {
		e.vanish()
	}
}

func (s *socket) slot(kind netio.Kind) **attempt {
	if kind == netio.Accept || kind == netio.Recv {
		return &s.reader
	}
	return &s.writer
}

func (d *driver) submitSocket(a *attempt) {
	s := d.process.socket(a.op.Sock)
	if (s.conn == nil) != (a.op.Kind == netio.Accept) {
		panic(fmt.Sprintf("simio: operation of kind %d on the wrong kind of socket", a.op.Kind))
	}
	slot := s.slot(a.op.Kind)
	if *slot != nil {
		panic(fmt.Sprintf("simio: socket %d has two operations in flight in one direction", a.op.Sock))
	}
	a.socket, *slot = s, a
	s.poll()
}

// poll queues the attempts that would no longer block.
func (s *socket) poll() {
	e := s.conn
	if a := s.reader; a != nil && (len(s.backlog) > 0 || e != nil && e.readable()) {
		a.driver.ready(a)
	}
	if a := s.writer; a != nil && e.writable() {
		a.driver.ready(a)
	}
}

func (d *driver) accept(a *attempt) {
	s := a.socket
	e := s.backlog[0]
	s.backlog, a.queued = s.backlog[1:], false
	s.poll()
	d.loop.Complete(a.op, int(d.process.adopt(&socket{conn: e})), nil)
}

// transfer moves the bytes of a Recv, Send or SendFile, and returns what it lent.
func (d *driver) transfer(a *attempt) (lent []byte) {
	op, e := a.op, a.socket.conn
	switch {
	case op.Kind == netio.Send:
		a.n, a.err = e.send(op.Bufs)
	case op.Kind == netio.SendFile:
		a.n, a.err = e.sendFile(a.file.node, op.Pos, a.file.available(op.Len, op.Pos))
	case op.Buf != nil:
		a.n, a.err = e.recv(op.Buf)
	default:
		if d.lent == nil {
			d.lent = make([]byte, len(poison))
		}
		a.n, a.err = e.recv(d.lent)
		op.Lent = d.lent[:a.n:a.n]
		return op.Lent
	}
	return nil
}

// connect tries to reach a listener after a pause, and keeps trying while nothing answers.
func (d *driver) connect(a *attempt, pause time.Duration) {
	w, from := d.world, d.process.machine
	w.schedule(d.process, pause+w.latency(2*hop), func() {
		if a.queued || a.abandoned {
			return
		}
		to := w.machineAt(a.op.Addr.Addr())
		if to == nil && a.op.Addr.Addr().IsLoopback() {
			to = from
		}
		if w.cuts[route{from, to}] || w.cuts[route{to, from}] || to != nil && to.dark {
			d.connect(a, 200*time.Millisecond)
			return
		}
		a.n, a.err = d.process.dial(to, a.op.Addr)
		d.ready(a)
	})
}

func (p *Process) dial(to *Machine, addr netip.AddrPort) (int, error) {
	if to == nil || to.process == nil || to.process.listener(addr.Port()) == nil {
		return 0, fmt.Errorf("connect to %v: %w", addr, syscall.ECONNREFUSED)
	}
	near := &endpoint{machine: p.machine, addr: netip.AddrPortFrom(p.machine.addr, p.machine.ephemeralPort())}
	near.peer = &endpoint{machine: to, addr: addr, peer: near}
	l := to.process.listener(addr.Port())
	l.backlog = append(l.backlog, near.peer)
	l.poll()
	return int(p.adopt(&socket{conn: near})), nil
}
