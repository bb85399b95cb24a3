package engine

import (
	"math"

	"millrace/engine/journal"
	"millrace/netio"
)

// fillChunk is small enough that a commit does not wait long behind one.
const fillChunk = 256 << 10

// A journalFill writes zeros over a new journal, ahead of its commits, so that a
// first start need not wait for the whole file. It only buys speed: a commit into
// space that is merely allocated also has to wait for the filesystem's own journal.
// If a stop cuts it short, the commits of the first lap finish the job.
type journalFill struct {
	commits *groupCommit
	end     int64 // Of what is written. No commit passes it until it is the file's.

	zeros []byte
	bufs  [1][]byte
	op    netio.Op
}

// room is how long the commit at head may be without meeting the fill.
func (f *journalFill) room(head journal.Cursor) int {
	if f.end == head.Size {
		return math.MaxInt
	}
	return int(f.end - head.Pos())
}

func (f *journalFill) next() {
	g, s := f.commits, f.commits.store
	if f.end == g.head.Size || s.onClosed != nil || s.dir.Err() != nil {
		s.pool.Put(f.zeros)
		f.zeros = nil
		return
	}
	if f.zeros == nil {
		f.zeros, f.op.Done = s.pool.Get(fillChunk), f.written
		clear(f.zeros)
	}
	f.bufs[0] = f.zeros[:min(fillChunk, g.head.Size-f.end)]
	f.op.Kind, f.op.Flags, f.op.File, f.op.Pos, f.op.Bufs = netio.Write, netio.Durable, g.file, f.end, f.bufs[:]
	s.jobs++
	s.loop.Submit(&f.op)
}

func (f *journalFill) written(n int, err error) {
	g := f.commits
	if err != nil {
		g.store.dir.fail("writing the journal", err)
	}
	f.end += int64(n)
	f.next()
	g.resume()
	g.store.jobDone()
}
