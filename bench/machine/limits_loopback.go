package machine

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// RoundTrips times 100 bytes there and back over loopback TCP. Each side sleeps in
// the kernel, as two processes would.
func RoundTrips(ctx context.Context, window time.Duration) (times []time.Duration, err error) {
	const size = 100
	err = withConnection(func(near *os.File) error {
		buf := make([]byte, size)
		times, err = repeat(ctx, window, func() error {
			if _, err := near.Write(buf); err != nil {
				return err
			}
			_, err := io.ReadFull(near, buf)
			return err
		})
		return err
	}, func(far *os.File) error {
		return drain(far, size, func(received []byte) error {
			_, err := far.Write(received)
			return err
		})
	})
	return times, err
}

// LoopbackBandwidth is the bytes a second that so many connections carry in all.
func LoopbackBandwidth(ctx context.Context, window time.Duration, connections int) (float64, error) {
	const chunk = 256 << 10
	var total atomic.Int64
	send := func(near *os.File) error {
		buf := make([]byte, chunk)
		_, err := repeat(ctx, window, func() error {
			_, err := near.Write(buf)
			return err
		})
		return err
	}
	receive := func(far *os.File) error {
		return drain(far, chunk, func(received []byte) error {
			total.Add(int64(len(received)))
			return nil
		})
	}
	began := time.Now()
	err := together(connections, func(int) error { return withConnection(send, receive) })
	return float64(total.Load()) / time.Since(began).Seconds(), err
}

// drain passes what it reads to use, until the other side closes.
func drain(f *os.File, bufSize int, use func([]byte) error) error {
	buf := make([]byte, bufSize)
	for {
		n, err := f.Read(buf)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err = errors.Join(err, use(buf[:n])); err != nil {
			return err
		}
	}
}

// withConnection runs the two sides of a new connection, on blocking sockets.
func withConnection(near, far func(*os.File) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	accepted, err := listener.Accept()
	if err != nil {
		return errors.Join(err, dialed.Close())
	}
	conns, sides := []net.Conn{dialed, accepted}, []func(*os.File) error{near, far}
	return together(2, func(i int) error {
		f, err := conns[i].(*net.TCPConn).File()
		conns[i].Close()
		if err != nil {
			return err
		}
		f.Fd() // This makes it block.
		return errors.Join(sides[i](f), f.Close())
	})
}
