package portable

import (
	"errors"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

// transferBytes bounds one sendfile, and so how long it holds its lane.
const transferBytes = 1 << 20

// A recvBuffer is lent to a Recv that brought none, but only once bytes are there.
type recvBuffer [32 << 10]byte

var recvBuffers = sync.Pool{New: func() any { return new(recvBuffer) }}

// recycle gives back a buffer of which n bytes were used.
func (b *recvBuffer) recycle(n int) {
	if netio.PoisonBuffers.Load() {
		clear(b[:n])
	}
	recvBuffers.Put(b)
}

func badSocket() outcome { return outcome{err: unix.EBADF} }

func (d *driver) prepareAccept(a *attempt) func() outcome {
	listener, ok := d.sys.lookup(a.op.Sock).(*net.TCPListener)
	if !ok {
		return badSocket
	}
	a.setDeadline = listener.SetDeadline
	return func() outcome {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return outcome{err: err}
			}
			d.post(outcome{op: a.op, n: int(d.sys.adopt(conn))})
		}
	}
}

func (d *driver) connect(a *attempt) outcome {
	if !a.op.Addr.IsValid() {
		return outcome{err: unix.EINVAL}
	}
	var dialer net.Dialer
	conn, err := dialer.DialTCP(a.ctx, "tcp", netip.AddrPort{}, a.op.Addr)
	if err != nil {
		return outcome{err: err}
	}
	return outcome{n: int(d.sys.adopt(conn))}
}

func (d *driver) prepareTransfer(a *attempt) func() outcome {
	conn, ok := d.sys.lookup(a.op.Sock).(stream)
	if !ok {
		return badSocket
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return badSocket
	}
	await := raw.Write
	a.setDeadline = conn.SetWriteDeadline
	if a.op.Kind == netio.Recv {
		await, a.setDeadline = raw.Read, conn.SetReadDeadline
	}
	return func() (o outcome) {
		err := await(func(fd uintptr) (done bool) {
			for o.err = unix.EINTR; errors.Is(o.err, unix.EINTR); {
				o = d.transfer(a, int(fd))
			}
			return !errors.Is(o.err, unix.EAGAIN)
		})
		if err != nil {
			return outcome{err: err}
		}
		return o
	}
}

// transfer makes one call on a non-blocking socket.
func (d *driver) transfer(a *attempt, fd int) outcome {
	switch op := a.op; {
	case op.Kind == netio.Send:
		return send(op, fd)
	case op.Kind == netio.SendFile:
		return d.reads.pass(a.ctx, func() outcome { return sendFile(op, fd) })
	case op.Buf != nil:
		return moved(unix.Read(fd, op.Buf))
	default:
		return recvLent(fd)
	}
}

func send(op *netio.Op, fd int) outcome {
	flags := unix.MSG_NOSIGNAL
	if op.Flags&netio.More != 0 {
		flags |= unix.MSG_MORE
	}
	return moved(unix.SendmsgBuffers(fd, leading(op.Bufs), nil, nil, flags))
}

func sendFile(op *netio.Op, fd int) outcome {
	pos := op.Pos
	return moved(unix.Sendfile(fd, osfs.Of(op).Fd(), &pos, int(min(op.Len, transferBytes))))
}

func recvLent(fd int) outcome {
	buf := recvBuffers.Get().(*recvBuffer)
	o := moved(unix.Read(fd, buf[:]))
	if o.n > 0 {
		o.lent = buf
	} else {
		buf.recycle(0)
	}
	return o
}

func moved(n int, err error) outcome { return outcome{n: max(n, 0), err: err} }

// leading is as many of bufs as one call takes, from the first that has bytes.
func leading(bufs [][]byte) [][]byte {
	for len(bufs) > 0 && len(bufs[0]) == 0 {
		bufs = bufs[1:]
	}
	return bufs[:min(len(bufs), osfs.MaxBufs)]
}
