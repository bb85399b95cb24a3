package uring

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

// A SendFile is sendfile(2) on the loop's thread, which costs less than splicing
// through the ring. It must not block there. So the socket is non-blocking and the
// ring polls it when full, and bytes that are not cached go through the cold lane
// first. A slot that waits for its socket holds no place in that lane.

const (
	// transferBytes bounds one attempt, and transferBytesPerTurn a turn's attempts,
	// so that many readers delay a commit by little more than a few do.
	transferBytes        = 1 << 20
	transferBytesPerTurn = 4 * transferBytes
)

func transferLen(op *netio.Op) int { return int(min(op.Len, transferBytes)) }

func (d *driver) sendFiles() {
	for sent := 0; d.transfers.len > 0 && sent < transferBytesPerTurn; {
		sent += d.sendFile(d.transfers.pop())
	}
}

// sendFile makes one attempt and returns the bytes that it sent.
func (d *driver) sendFile(s *slot) int {
	op, length := s.op, transferLen(s.op)
	switch {
	case length <= 0:
		d.finishLater(s, 0, nil)
		return 0
	case s.warmed > 0: // Not asking again ensures progress where the cache cannot be seen.
		length, s.warmed = s.warmed, 0
	case !d.cached(op, length):
		d.enqueue(&d.cold.queue, s, stepCold)
		return 0
	}
	pos := op.Pos
	n, err := unix.Sendfile(int(op.Sock), osfs.Of(op).Fd(), &pos, length)
	n = max(n, 0)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		d.enqueue(&d.pending, s, stepPoll)
	} else {
		d.finishLater(s, n, err)
	}
	return n
}

// cached reports whether the next length bytes of op are in the page cache.
func (d *driver) cached(op *netio.Op, length int) bool {
	fd, recent := osfs.Of(op).Fd(), op.Flags&netio.Recent != 0
	span := unix.CachestatRange{Off: uint64(op.Pos), Len: uint64(length)}
	var stat unix.Cachestat_t
	if d.sys.cfg.NoCachestat || unix.Cachestat(uint(fd), &span, &stat, 0) != nil {
		return recent
	}
	page := uint64(os.Getpagesize())
	pages := (span.Off+span.Len-1)/page - span.Off/page + 1
	return stat.Cache >= pages && (recent || d.arrived(fd, op.Pos+int64(length)-1))
}

// arrived reports whether a cached byte can be read without waiting. cachestat
// also counts the pages that readahead has only asked for, and a reader who is
// catching up is always just behind those. They arrive roughly in order, so a
// range's last byte speaks for the rest.
func (d *driver) arrived(fd int, pos int64) bool {
	_, err := unix.Preadv2(fd, [][]byte{d.scratch[:1]}, pos, unix.RWF_NOWAIT)
	return !errors.Is(err, unix.EAGAIN)
}

// warmEntry reads the next bytes of a SendFile for the sake of caching them.
// Nobody looks at the copy, so all such reads share one buffer.
func (d *driver) warmEntry(s *slot) sqe {
	return sqe{
		opcode: opRead, flags: sqeAsync, fd: int32(osfs.Of(s.op).Fd()), off: uint64(s.op.Pos),
		addr: address(&d.scratch[0]), len: uint32(transferLen(s.op)),
	}
}

func (d *driver) warmed(s *slot, n int) {
	if n == 0 { // The file ends here.
		d.finish(s, 0, nil)
		return
	}
	s.warmed = n
	d.start(s)
}
