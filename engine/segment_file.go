package engine

import (
	"sync/atomic"

	"millrace/netio"
)

// flushChunk is how much a checkpoint sends to the device at a time, and so the
// most that a journal write queues behind.
const flushChunk = 512 << 10

// A segmentFile is an open segment, and the one place that syncs it.
//
// Linux reports a write error once per descriptor, to whichever sync asks first.
// So the file stays open until it is synced, and has one Flush or Sync in flight:
// no success can overtake the failure that belongs to it.
type segmentFile struct {
	log  *Log
	seg  *segment
	file netio.File

	// synced <= flushed <= written <= seg.size.
	written, flushed, synced Position
	wantFlush, wantSync      Position
	op                       netio.Op
	opEnd                    Position

	// refs counts the cache and each reader or job. Readers are on any loop.
	refs    atomic.Int32
	readers atomic.Int32 // The part of refs that is Ranges.
	used    bool         // Since the cache's hand last passed.
	unowned netio.Task
}

func newSegmentFile(l *Log, s *segment, file netio.File) *segmentFile {
	f := &segmentFile{log: l, seg: s, file: file, written: s.size, flushed: s.size, synced: s.size, used: true}
	f.refs.Store(1)
	f.op.File, f.op.Done = file, f.done
	f.unowned.Run = func() { l.store.files.close(file) }
	return f
}

func (f *segmentFile) dirty() bool { return f.synced < f.seg.size }

// pump starts the flush or sync that is wanted, as far as the bytes are written.
func (f *segmentFile) pump() {
	switch {
	case f.op.InFlight() || f.log.store.dir.Err() != nil:
		return
	case f.synced < min(f.wantSync, f.written):
		f.op.Kind, f.opEnd = netio.Sync, f.written
	case f.flushed < min(f.wantFlush, f.written):
		f.op.Kind, f.opEnd = netio.Flush, min(f.wantFlush, f.written, f.flushed+flushChunk)
		f.op.Pos, f.op.Len = int64(f.flushed), int64(f.opEnd-f.flushed)
	default:
		return
	}
	f.log.store.loop.Submit(&f.op)
}

func (f *segmentFile) done(_ int, err error) {
	store := f.log.store
	switch {
	case err != nil:
		store.dir.fail("syncing a segment of "+f.log.String(), err)
	case f.op.Kind == netio.Sync:
		f.flushed, f.synced = f.opEnd, f.opEnd
	default:
		f.flushed = f.opEnd
	}
	f.pump()
	f.log.writer.advance()
	store.checkpointer.advance()
	store.closeIfReady()
}

func (f *segmentFile) hold() {
	f.used = true
	f.refs.Add(1)
}

// release may be called on any loop. The last one has the store close the file.
func (f *segmentFile) release(from *netio.Loop) {
	if f.refs.Add(-1) == 0 {
		from.Send(f.log.store.loop, &f.unowned)
	}
}
