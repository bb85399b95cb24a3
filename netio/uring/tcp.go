package uring

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/ospair"
)

// A Socket is a descriptor. The System lists those that are open, so that it never
// closes one that is not its own, and can close the rest in the end.

// Listen implements [netio.System].
func (s *System) Listen(addr netip.AddrPort) (netio.Socket, netip.AddrPort, error) {
	// The listener blocks: for one that does not, some kernels end an Accept at once.
	sock, err := s.newSocket(addr, 0)
	if err == nil {
		var bound netip.AddrPort
		if bound, err = s.listen(int(sock), addr); err == nil {
			return sock, bound, nil
		}
		s.CloseSocket(sock)
	}
	return -1, netip.AddrPort{}, fmt.Errorf("listen tcp %v: %w", addr, err)
}

func (s *System) listen(fd int, addr netip.AddrPort) (netip.AddrPort, error) {
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return addr, os.NewSyscallError("setsockopt", err)
	}
	if err := s.bind(fd, addr); err != nil {
		return addr, os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(fd, math.MaxUint16); err != nil { // The kernel lowers it to somaxconn.
		return addr, os.NewSyscallError("listen", err)
	}
	bound, err := unix.Getsockname(fd)
	return addrPort(bound), os.NewSyscallError("getsockname", err)
}

// portPatience is how long a busy port gets to fall free. The kernel takes a killed
// process's ring apart only after the exit, and until then its Accept holds the listener.
const portPatience = 500 * time.Millisecond

func (s *System) bind(fd int, addr netip.AddrPort) error {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if err := unix.Bind(fd, sockaddr(addr)); !errors.Is(err, unix.EADDRINUSE) || time.Since(began) > s.portPatience {
			return err
		}
	}
}

// newSocket opens a socket for addr. Accepted sockets inherit its options.
func (s *System) newSocket(addr netip.AddrPort, flags int) (netio.Socket, error) {
	if !addr.IsValid() {
		return -1, unix.EINVAL
	}
	family := unix.AF_INET6
	if addr.Addr().Unmap().Is4() {
		family = unix.AF_INET
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	// These cannot fail on a fresh TCP socket.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	if family == unix.AF_INET6 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	return s.adopt(fd), nil
}

// Pair implements [netio.Pairer].
func (s *System) Pair() (netio.Socket, net.Conn, error) {
	fd, far, err := ospair.Open()
	if err != nil {
		return -1, nil, err
	}
	return s.adopt(fd), far, nil
}

func (s *System) adopt(fd int) netio.Socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[netio.Socket(fd)] = struct{}{}
	return netio.Socket(fd)
}

// PeerAddr implements [netio.System].
func (*System) PeerAddr(sock netio.Socket) (netip.AddrPort, error) {
	peer, err := unix.Getpeername(int(sock))
	return addrPort(peer), os.NewSyscallError("getpeername", err)
}

// CloseSocket implements [netio.System].
func (s *System) CloseSocket(sock netio.Socket) {
	s.mu.Lock()
	_, open := s.sockets[sock]
	delete(s.sockets, sock)
	s.mu.Unlock()
	if open {
		_ = unix.Close(int(sock))
	}
}

func (s *System) closeSockets() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sock := range s.sockets {
		_ = unix.Close(int(sock))
	}
	clear(s.sockets)
}

func sockaddr(addr netip.AddrPort) unix.Sockaddr {
	ip := addr.Addr().Unmap()
	if ip.Is4() {
		return &unix.SockaddrInet4{Port: int(addr.Port()), Addr: ip.As4()}
	}
	return &unix.SockaddrInet6{Port: int(addr.Port()), Addr: ip.As16(), ZoneId: zoneID(ip)}
}

// placeSockaddr writes addr as the kernel reads it, and returns its place and size.
func placeSockaddr(a *arena, addr netip.AddrPort) (at, size uint64) {
	ip, port := addr.Addr().Unmap(), addr.Port()<<8|addr.Port()>>8
	if ip.Is4() {
		return place(a, unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: ip.As4()}), unix.SizeofSockaddrInet4
	}
	raw := unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: ip.As16(), Scope_id: zoneID(ip)}
	return place(a, raw), unix.SizeofSockaddrInet6
}

// zoneID is the interface of a link-local address, or zero.
func zoneID(ip netip.Addr) uint32 {
	if id, err := strconv.ParseUint(ip.Zone(), 10, 32); err == nil || ip.Zone() == "" {
		return uint32(id)
	}
	if link, err := net.InterfaceByName(ip.Zone()); err == nil {
		return uint32(link.Index)
	}
	return 0
}

func addrPort(sa unix.Sockaddr) netip.AddrPort {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}
