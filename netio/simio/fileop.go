package simio

import (
	"slices"

	"millrace/netio"
)

// submitFile starts an attempt at a Read, Write, Flush or Sync. All of it happens
// at the last moment, so a buffer that is reused too early shows.
func (d *driver) submitFile(a *attempt) {
	op, f := a.op, a.file
	switch op.Kind {
	case netio.Read:
		f.mustBeAligned(op.Pos, op.Buf)
		d.startFileIO(a, Read, func(err error) (int, error) {
			if err != nil {
				return 0, err
			}
			return f.read(op.Buf[:d.world.shorten(len(op.Buf), f.unit())], op.Pos), nil
		})
	case netio.Write:
		d.submitWrite(a)
	case netio.Flush:
		covered := within(op.Pos, op.Pos+op.Len)
		d.startFileIO(a, Flush, func(err error) (int, error) {
			if err != nil {
				f.node.forget(covered)
			}
			return 0, err
		})
	default:
		covered := f.node.soFar()
		d.startFileIO(a, Sync, func(err error) (int, error) { return 0, f.finishSync(covered, err) })
	}
}

func (d *driver) startFileIO(a *attempt, kind DiskOp, finish func(injected error) (int, error)) {
	d.process.startIO(kind, a.file.path, func(err error) {
		if a.abandoned {
			return
		}
		a.n, err = finish(err)
		a.err = pathError(kind, a.file.path, err)
		d.ready(a)
	})
}

func (d *driver) submitWrite(a *attempt) {
	op, f, kind := a.op, a.file, Write
	f.mustBeAligned(op.Pos, op.Bufs...)
	if op.Flags&netio.Durable != 0 {
		kind |= Sync
	}
	a.write = f.startWrite(op.Bufs, op.Pos)
	a.write.outlives = f.direct
	d.startFileIO(a, kind, func(err error) (int, error) {
		a.write.end()
		if err != nil {
			a.write.interrupt()
			return 0, err
		}
		n, err := f.write(op.Bufs, op.Pos, d.world.shorten(length(op.Bufs), f.unit()))
		defer f.node.landStrays(op.Pos, op.Pos+int64(n))
		if n > 0 && kind&Sync != 0 && f.fs.machine.disk.honoursSync(f.path) {
			f.node.persistRange(op.Pos, op.Pos+int64(n))
		}
		return n, err
	})
}

// A pendingWrite is a write in flight, which a crash may find at any stage.
type pendingWrite struct {
	file *file
	bufs [][]byte
	pos  int64
	// outlives is set if the device has the write, so that no exit waits for it.
	outlives bool
}

func (f *file) startWrite(bufs [][]byte, pos int64) *pendingWrite {
	w := &pendingWrite{file: f, bufs: bufs, pos: pos}
	if p := f.fs.process; p != nil {
		p.writes = append(p.writes, w)
	}
	return w
}

func (w *pendingWrite) end() {
	if p := w.file.fs.process; p != nil {
		p.writes = slices.DeleteFunc(p.writes, func(v *pendingWrite) bool { return v == w })
	}
}

// interrupt leaves all of the write in the cache, or a prefix, or none for now.
func (w *pendingWrite) interrupt() {
	r, n, unit := w.file.fs.machine.world.rand, length(w.bufs), w.file.unit()
	switch r.IntN(4) {
	case 0:
		if w.outlives && w.file.fs.process.dead {
			w.file.node.strays = append(w.file.node.strays, stray{slices.Clone(gather(w.bufs, n)), w.pos})
		}
		return
	case 1:
		n = unit * r.IntN(n/unit+1)
	}
	_, _ = w.file.write(w.bufs, w.pos, n) // A full disk takes less, and nobody is left to tell.
}

// A stray is a write that is still on its way after its process has ended. It lands
// at the worst moment: just after another write to the same place.
type stray struct {
	data []byte
	pos  int64
}

// landStrays ends those that touch the bytes from pos up to end.
func (n *inode) landStrays(pos, end int64) {
	n.strays = slices.DeleteFunc(n.strays, func(s stray) bool {
		touches := s.pos < end && pos < s.pos+int64(len(s.data))
		if touches {
			n.write(s.data, s.pos)
		}
		return touches
	})
}

func length(bufs [][]byte) (n int) {
	for _, buf := range bufs {
		n += len(buf)
	}
	return n
}

// gather returns the first n bytes of bufs in one piece, which may alias them.
func gather(bufs [][]byte, n int) []byte {
	if len(bufs) > 0 && len(bufs[0]) >= n {
		return bufs[0][:n]
	}
	data := make([]byte, 0, n)
	for _, buf := range bufs {
		data = append(data, buf[:min(len(buf), n-len(data))]...)
	}
	return data
}
