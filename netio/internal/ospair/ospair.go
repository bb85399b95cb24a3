// Package ospair connects a loop to an ordinary goroutine, by a pair of Unix sockets.
package ospair

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Open returns the loop's end, which does not block, and the goroutine's.
func Open() (near int, far *net.UnixConn, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, nil, os.NewSyscallError("socketpair", err)
	}
	if far, err = Wrap(fds[1]); err != nil {
		return -1, nil, errors.Join(err, unix.Close(fds[0]))
	}
	return fds[0], far, nil
}

// Wrap takes over one end, even if it fails.
func Wrap(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socketpair")
	defer func() { _ = file.Close() }() // The connection has a copy of the descriptor.
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}
