package uring

import (
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

func (d *driver) fileEntry(s *slot) sqe {
	op := s.op
	e := sqe{fd: int32(osfs.Of(op).Fd()), off: uint64(op.Pos)}
	switch op.Kind {
	case netio.Read:
		e.opcode, e.addr, e.len = opRead, address(d.pinners.pin(s, op.Buf)), attemptLen(op.Buf)
		if s.step == stepCold {
			e.flags = sqeAsync
		} else {
			e.opFlags = unix.RWF_NOWAIT
		}
	case netio.Write:
		if op.Flags&netio.Durable != 0 {
			d.cold.committed(d.loop.Elapsed())
		}
		iovecs, count := d.gather(s)
		e.opcode, e.addr, e.len, e.opFlags = opWritev, iovecs, uint32(count), uint32(osfs.WriteFlags(op.Flags))
		if s.step == stepBlocking {
			e.flags = sqeAsync
		}
	case netio.Flush:
		e.opcode, e.opFlags = opSyncFileRange, osfs.FlushFlags
		if op.Len <= math.MaxUint32 { // Otherwise zero, which is to the end of the file.
			e.len = uint32(op.Len)
		}
	case netio.Sync:
		e.opcode, e.off, e.opFlags = opFsync, 0, fsyncDatasync
	default:
		panic(fmt.Sprintf("uring: operation of unknown kind %d", op.Kind))
	}
	return e
}

// attemptLen is as much of buf as one submission takes.
func attemptLen(buf []byte) uint32 { return uint32(min(len(buf), 1<<30)) }

// gather pins as many of the Op's Bufs as one call takes, and lists them in the arena.
func (d *driver) gather(s *slot) (at uint64, count int) {
	iovecs := allocate[iovec](&d.ring.args, min(len(s.op.Bufs), osfs.MaxBufs))
	for _, buf := range s.op.Bufs {
		if count < len(iovecs) && len(buf) > 0 {
			iovecs[count] = iovec{address(d.pinners.pin(s, buf)), uint64(len(buf))}
			count++
		}
	}
	return address(unsafe.SliceData(iovecs)), count
}

func (d *driver) fileCompleted(s *slot, c cqe) {
	switch errno := unix.Errno(-c.res); {
	case c.res >= 0:
		d.finish(s, int(c.res), nil)
	case s.op.Kind == netio.Read && s.step == stepDirect && (errno == unix.EAGAIN || errno == unix.EOPNOTSUPP):
		d.enqueue(&d.cold.queue, s, stepCold)
	case s.op.Kind == netio.Write && errno == unix.EAGAIN && s.step == stepDirect:
		// The ring first tries a direct write without waiting. If a busy device says
		// no only after that call has returned, many kernels leave the retry to us.
		d.enqueue(&d.pending, s, stepBlocking)
	case errno == unix.ECANCELED, s.op.Kind == netio.Write && errno == unix.EAGAIN:
		d.retryLater(s)
	case errno == unix.EINTR:
		d.start(s)
	default:
		d.fileFailed(s, errno)
	}
}

func (d *driver) fileFailed(s *slot, errno unix.Errno) {
	d.finishLater(s, 0, osfs.Of(s.op).Failure(callNames[s.op.Kind], errno))
}

var callNames = map[netio.Kind]string{
	netio.Read: "read", netio.SendFile: "read", netio.Write: "write", netio.Flush: "sync_file_range", netio.Sync: "fdatasync",
}
