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
	d.startFileIO(a, kind, func(err error) (int, error) {
		a.write.end()
		if err != nil {
			a.write.interrupt()
			return 0, err
		}
		n, err := f.write(op.Bufs, op.Pos, d.world.shorten(length(op.Bufs), f.unit()))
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

// interrupt leaves all of the write in the cache, or a prefix, or none.
func (w *pendingWrite) interrupt() {
	r, n, unit := w.file.fs.machine.world.rand, length(w.bufs), w.file.unit()
	switch r.IntN(4) {
	case 0:
		return
	case 1:
		n = unit * r.IntN(n/unit+1)
	}
	_, _ = w.file.write(w.bufs, w.pos, n) // A full disk takes less, and nobody is left to tell.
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
