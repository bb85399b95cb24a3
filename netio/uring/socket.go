package uring

import (
	"golang.org/x/sys/unix"

	"millrace/netio"
)

func onSocket(kind netio.Kind) bool {
	return kind == netio.Accept || kind == netio.Connect || kind == netio.Recv || kind == netio.Send || kind == netio.SendFile
}

// openSocket gives a Connect its socket, or fails it and returns false.
func (d *driver) openSocket(s *slot) bool {
	var err error
	if s.dialing, err = d.sys.newSocket(s.op.Addr, unix.SOCK_NONBLOCK); err != nil {
		d.finishLater(s, 0, err)
	}
	return err == nil
}

func (d *driver) socketEntry(s *slot) sqe {
	switch op := s.op; {
	case s.step == stepPoll:
		return pollEntry(op)
	case op.Kind == netio.Accept:
		// Non-blocking, because sendfile runs on the loop's thread.
		return sqe{opcode: opAccept, fd: int32(op.Sock), ioprio: acceptMultishot, opFlags: unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC}
	case op.Kind == netio.Connect:
		at, size := placeSockaddr(&d.ring.args, op.Addr)
		return sqe{opcode: opConnect, fd: int32(s.dialing), addr: at, off: size}
	case op.Kind == netio.Recv:
		return d.recvEntry(s)
	case op.Kind == netio.Send:
		return d.sendEntry(s)
	default:
		return d.warmEntry(s)
	}
}

func pollEntry(op *netio.Op) sqe {
	e := sqe{opcode: opPollAdd, fd: int32(op.Sock), opFlags: unix.POLLOUT}
	if op.Kind == netio.Recv {
		e.opFlags = unix.POLLIN
	}
	return e
}

// recvEntry receives once, so an owner that does not ask again has stopped reading.
func (d *driver) recvEntry(s *slot) sqe {
	e := sqe{opcode: opRecv, fd: int32(s.op.Sock)}
	if s.op.Buf == nil {
		e.flags, e.len = sqeBufferSelect, uint32(d.buffers.size)
	} else {
		e.addr, e.len = address(d.pinners.pin(s, s.op.Buf)), attemptLen(s.op.Buf)
	}
	if d.drained.get(s.op.Sock) {
		e.ioprio = recvPollFirst
	}
	return e
}

func (d *driver) sendEntry(s *slot) sqe {
	op := s.op
	e := sqe{opcode: opSend, fd: int32(op.Sock), opFlags: unix.MSG_NOSIGNAL}
	if op.Flags&netio.More != 0 {
		e.opFlags |= unix.MSG_MORE
	}
	if len(op.Bufs) == 1 {
		e.addr, e.len = address(d.pinners.pin(s, op.Bufs[0])), attemptLen(op.Bufs[0])
		return e
	}
	iovecs, count := d.gather(s)
	header := msghdr{iovecs: iovecs, count: uint64(count)}
	e.opcode, e.addr, e.len = opSendmsg, place(&d.ring.args, header), 1
	return e
}

func (d *driver) socketCompleted(s *slot, c cqe) {
	errno := unix.Errno(max(-c.res, 0))
	if c.flags&cqeBuffer != 0 {
		id, n := uint16(c.flags>>cqeBufferShift), int(max(c.res, 0))
		defer d.buffers.recycle(id, n)
		s.op.Lent = d.buffers.bytes(id, n)
	}
	switch kind := s.op.Kind; {
	case errno != 0:
		d.socketFailed(s, errno)
	case s.step == stepPoll:
		d.start(s)
	case s.step == stepCold:
		d.warmed(s, int(c.res))
	case kind == netio.Accept:
		d.accepted(s, c)
	case kind == netio.Connect:
		d.finish(s, int(s.dialing), nil)
	case kind == netio.Recv:
		d.drained.set(s.op.Sock, c.flags&cqeSockNonempty == 0)
		d.finish(s, int(c.res), nil)
	default:
		d.finish(s, int(c.res), nil)
	}
}

func (d *driver) socketFailed(s *slot, errno unix.Errno) {
	switch kind := s.op.Kind; {
	case errno == unix.EINTR, kind == netio.Accept && lostOneConnection(errno):
		d.start(s)
	case errno == unix.ECANCELED:
		d.retryLater(s) // Which ends an attempt that its owner canceled.
	case s.step == stepCold:
		d.fileFailed(s, errno)
	case errno == unix.ENOBUFS && kind == netio.Recv:
		d.enqueue(&d.starved, s, stepDirect)
	case errno == unix.EAGAIN && kind != netio.Connect:
		d.enqueue(&d.pending, s, stepPoll)
	default:
		d.finish(s, 0, errno)
	}
}

// lostOneConnection reports whether an error of accept leaves the listener sound.
func lostOneConnection(errno unix.Errno) bool {
	return errno == unix.ECONNABORTED || errno == unix.EPROTO || errno == unix.EAGAIN
}

func (d *driver) accepted(s *slot, c cqe) {
	op := s.op
	if c.flags&cqeMore == 0 { // The kernel gives up when the completion ring is full.
		d.start(s)
	}
	d.loop.Complete(op, int(d.sys.adopt(int(c.res))), nil)
}

// socketHints notes the sockets that the last Recv emptied, where the next can
// wait without first trying to read. A wrong hint costs only time.
type socketHints []bool

func (h socketHints) get(sock netio.Socket) bool { return uint(sock) < uint(len(h)) && h[sock] }

func (h *socketHints) set(sock netio.Socket, drained bool) {
	for len(*h) <= int(sock) {
		*h = append(*h, false)
	}
	(*h)[sock] = drained
}
