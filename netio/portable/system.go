package portable

import (
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"millrace/netio"
	"millrace/netio/internal/osfs"
	"millrace/netio/internal/ospair"
	"millrace/netio/internal/osthread"
)

// A socket is a *net.TCPListener or a stream.
type socket interface {
	syscall.Conn
	Close() error
}

// A stream is a *net.TCPConn or a *net.UnixConn.
type stream interface {
	syscall.Conn
	net.Conn
}

// A System makes loops that are plain goroutines.
type System struct {
	started time.Time
	running sync.WaitGroup // Loops and their jobs.

	mu      sync.RWMutex
	sockets map[netio.Socket]socket
	unused  []netio.Socket // Numbers to give out again.
}

// New returns a System.
func New() *System {
	return &System{started: time.Now(), sockets: map[netio.Socket]socket{}}
}

// Name implements [netio.System].
func (*System) Name() string { return "portable" }

// FS implements [netio.System].
func (*System) FS() netio.FS { return osfs.FS{} }

// Random implements [netio.System].
func (*System) Random(p []byte) { _, _ = rand.Read(p) }

// NewLoop implements [netio.System]. Only a loop with CPUs gets a thread of its
// own, because passing work to one is slower than passing it to a goroutine.
func (s *System) NewLoop(cfg netio.LoopConfig) (*netio.Loop, error) {
	d := newDriver(s)
	pinned := make(chan error)
	s.running.Go(func() {
		if len(cfg.CPUs) > 0 {
			if err := osthread.Claim(cfg); err != nil {
				pinned <- err
				return
			}
		}
		close(pinned)
		d.run()
		d.drain()
	})
	if err := <-pinned; err != nil {
		return nil, err
	}
	return d.loop, nil
}

// Listen implements [netio.System].
func (s *System) Listen(addr netip.AddrPort) (netio.Socket, netip.AddrPort, error) {
	if !addr.IsValid() {
		return -1, netip.AddrPort{}, &net.OpError{Op: "listen", Net: "tcp", Err: syscall.EINVAL}
	}
	network := "tcp"
	if addr.Addr().Unmap().Is4() {
		network = "tcp4" // Or 0.0.0.0 would take in IPv6 too.
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return -1, netip.AddrPort{}, err
	}
	return s.adopt(listener), addrPort(listener.Addr()), nil
}

// PeerAddr implements [netio.System].
func (s *System) PeerAddr(sock netio.Socket) (netip.AddrPort, error) {
	conn, ok := s.lookup(sock).(*net.TCPConn)
	if !ok {
		return netip.AddrPort{}, syscall.ENOTCONN
	}
	return addrPort(conn.RemoteAddr()), nil
}

// Pair implements [netio.Pairer].
func (s *System) Pair() (netio.Socket, net.Conn, error) {
	fd, far, err := ospair.Open()
	if err != nil {
		return -1, nil, err
	}
	near, err := ospair.Wrap(fd)
	if err != nil {
		return -1, nil, errors.Join(err, far.Close())
	}
	return s.adopt(near), far, nil
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

func (s *System) adopt(open socket) netio.Socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	sock := netio.Socket(len(s.sockets) + 1)
	if last := len(s.unused) - 1; last >= 0 {
		sock, s.unused = s.unused[last], s.unused[:last]
	}
	s.sockets[sock] = open
	return sock
}

// lookup returns nil for a socket that is not open.
func (s *System) lookup(sock netio.Socket) socket {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.sockets[sock]
}

// CloseSocket implements [netio.System].
func (s *System) CloseSocket(sock netio.Socket) {
	s.mu.Lock()
	open, ok := s.sockets[sock]
	if ok {
		delete(s.sockets, sock)
		s.unused = append(s.unused, sock)
	}
	s.mu.Unlock()
	if ok {
		_ = open.Close()
	}
}

// Close implements [netio.System]. It also waits for the jobs that are running,
// and closes the sockets that are still open.
func (s *System) Close() error {
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.sockets {
		_ = open.Close()
	}
	clear(s.sockets)
	s.unused = nil
	return nil
}
