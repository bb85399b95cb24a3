package engine

import (
	"sync/atomic"

	"millrace/netio"
)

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
	// How far a bypassed append, and the running checkpoint, need it synced.
	bypassEnd, checkpointEnd Position

	op     netio.Op
	opEnd  Position
	cost   Position // What op takes of the writeback's window.
	queued bool     // For writeback.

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

// owesCheckpoint reports whether the running checkpoint waits for a sync that can start.
func (f *segmentFile) owesCheckpoint() bool {
	return f.synced < f.checkpointEnd && f.checkpointEnd <= f.written
}

// pump starts the sync that a bypassed append waits for, ahead of any pacing.
func (f *segmentFile) pump() {
	if f.synced < min(f.bypassEnd, f.written) && !f.op.InFlight() && f.log.store.dir.Err() == nil {
		f.log.store.syncs.begin(&f.op, f.log.store.loop.Elapsed())
		f.sync()
	}
}

func (f *segmentFile) sync() {
	f.op.Kind, f.opEnd = netio.Sync, f.written
	f.log.store.loop.Submit(&f.op)
}

func (f *segmentFile) flush(end Position) {
	f.op.Kind, f.op.Pos, f.op.Len, f.opEnd = netio.Flush, int64(f.flushed), int64(end-f.flushed), end
	f.log.store.loop.Submit(&f.op)
}

func (f *segmentFile) done(_ int, err error) {
	store, owed := f.log.store, f.synced < f.checkpointEnd
	store.syncs.end(&f.op, store.loop.Elapsed())
	switch {
	case err != nil:
		store.dir.fail("syncing a segment of "+f.log.String(), err)
	case f.op.Kind == netio.Sync:
		f.flushed, f.synced = f.opEnd, f.opEnd
	default:
		f.flushed = f.opEnd
	}
	f.pump()
	store.writeback.finished(f)
	f.log.writer.advance()
	if owed && f.synced >= f.checkpointEnd {
		store.checkpointer.synced()
	}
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
