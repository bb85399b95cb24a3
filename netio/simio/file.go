package simio

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"unsafe"

	"millrace/netio"
)

// A file is an open descriptor. A kernel would give its number to the next Open,
// and a late user would reach the wrong file; here that user panics.
type file struct {
	fs     *fileSystem
	node   *inode
	path   string
	direct bool

	powerCuts int // The disk's count when the file was opened.
	inFlight  int
	closed    bool
}

func (s *fileSystem) newFile(n *inode, path string, mode netio.OpenMode) *file {
	f := &file{fs: s, node: n, path: path, direct: mode&netio.Direct != 0, powerCuts: s.machine.disk.powerCuts}
	n.opens++
	if s.process != nil {
		s.process.files = append(s.process.files, f)
	}
	return f
}

func (f *file) mustBeOpen() {
	if p := f.fs.process; p != nil && p.dead {
		return // A job is being unwound, and will not reach the disk.
	}
	if f.closed || f.powerCuts != f.fs.machine.disk.powerCuts {
		panic(fmt.Sprintf("simio: %s used after it was closed", f.path))
	}
}

func (f *file) mustBeAligned(pos int64, bufs ...[]byte) {
	if !f.direct {
		return
	}
	for _, buf := range bufs {
		addr := uintptr(unsafe.Pointer(unsafe.SliceData(buf)))
		if len(buf) > 0 && (uintptr(pos)|uintptr(len(buf))|addr)%netio.BlockSize != 0 {
			panic(fmt.Sprintf("simio: misaligned direct IO on %s: %d bytes from %#x at position %d", f.path, len(buf), addr, pos))
		}
	}
}

// unit is the least that a transfer can move.
func (f *file) unit() int {
	if f.direct {
		return netio.BlockSize
	}
	return 1
}

// wait is fileSystem.wait for a file, which must stay open meanwhile.
func (f *file) wait(op DiskOp) error {
	f.mustBeOpen()
	f.inFlight++
	err := f.fs.wait(op, f.path)
	f.inFlight--
	return err
}

func (f *file) do(op DiskOp, run func(*disk) error) error {
	err := f.wait(op)
	if err == nil {
		err = run(f.fs.machine.disk)
	}
	return pathError(op, f.path, err)
}

func (f *file) ReadAt(p []byte, pos int64) (n int, err error) {
	f.mustBeAligned(pos, p)
	err = f.do(Read, func(*disk) error {
		n = f.read(p, pos)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// available is how many of n bytes at pos lie within the file.
func (f *file) available(n, pos int64) int { return int(max(0, min(n, f.node.cached.size-pos))) }

func (f *file) read(p []byte, pos int64) int {
	n := f.available(int64(len(p)), pos)
	f.node.cached.read(p[:n], pos)
	return n
}

func (f *file) WriteAt(p []byte, pos int64) (n int, err error) {
	f.mustBeAligned(pos, p)
	w := f.startWrite([][]byte{p}, pos)
	err = f.do(Write, func(*disk) error {
		for n < len(p) {
			moved, err := f.write([][]byte{p[n:]}, pos+int64(n), len(p)-n)
			if n += moved; err != nil {
				return err
			}
		}
		return nil
	})
	w.end()
	return n, err
}

// write puts up to limit bytes into the cache. A disk that fills up takes what
// fits, and fails only the next attempt.
func (f *file) write(bufs [][]byte, pos int64, limit int) (int, error) {
	d := f.fs.machine.disk
	room := f.node.reserved + max(0, d.capacity-d.used)&^(netio.BlockSize-1) - pos
	if limit == 0 {
		return 0, nil
	}
	if room <= 0 {
		return 0, syscall.ENOSPC
	}
	data := gather(bufs, int(min(int64(limit), room)))
	if err := d.reserve(f.node, pos+int64(len(data))); err != nil {
		return 0, err
	}
	f.fs.machine.world.mixBytes(data)
	f.node.write(data, pos)
	return len(data), nil
}

func (f *file) Size() (size int64, err error) {
	err = f.do(Stat, func(*disk) error {
		size = f.node.cached.size
		return nil
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, func(d *disk) error {
		if size < 0 {
			return syscall.EINVAL
		}
		if err := d.reserve(f.node, size); err != nil {
			return err
		}
		d.release(f.node, size)
		f.node.truncate(size)
		return nil
	})
}

func (f *file) Allocate(pos, length int64) error {
	return f.do(Allocate, func(d *disk) error { return d.reserve(f.node, pos+length) })
}

func (f *file) Sync() error {
	covered := f.node.soFar()
	return pathError(Sync, f.path, f.finishSync(covered, f.wait(Sync)))
}

// finishSync ends a sync that a fault may have failed with err.
func (f *file) finishSync(covered scope, err error) error {
	switch {
	case errors.Is(err, errKilled):
	case err != nil: // The size is the filesystem journal's, and is not dropped with the pages.
		f.node.forget(func(v version) bool { return covered(v) && v.index != sizeIndex })
	case f.fs.machine.disk.honoursSync(f.path):
		f.node.persist(covered)
	}
	return err
}

func (f *file) Lock() error {
	return f.do(Stat, func(*disk) error {
		if f.node.lock != nil && f.node.lock != f {
			return syscall.EWOULDBLOCK
		}
		f.node.lock = f
		return nil
	})
}

// Close frees the descriptor even when it reports an error, as Linux does.
func (f *file) Close() error {
	f.mustBeOpen()
	p := f.fs.process
	if p != nil && p.dead {
		return errKilled
	}
	if f.inFlight > 0 {
		panic(fmt.Sprintf("simio: %s closed with %d operations in flight", f.path, f.inFlight))
	}
	f.closed = true
	err := f.fs.wait(Stat, f.path)
	if p != nil {
		p.files = slices.DeleteFunc(p.files, func(g *file) bool { return g == f })
	}
	f.release()
	return pathError(Stat, f.path, err)
}

func (f *file) release() {
	f.closed = true
	if f.node.lock == f {
		f.node.lock = nil
	}
	f.node.opens--
	f.fs.machine.disk.collect(f.node)
}
