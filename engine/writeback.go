package engine

import "millrace/netio"

const (
	// writebackChunk is how much of one segment goes to the page cache, and from there
	// to the device, at a time. Less costs throughput, and more costs latency.
	writebackChunk = 256 << 10
	// minWritebackCost is what a sync of few bytes counts for in the window, so that
	// several can share one commit of the filesystem's.
	minWritebackCost = 32 << 10
	// hurriedWindow is the least window while a truncation, and so a failover, waits for a checkpoint.
	hurriedWindow = 16 << 20
)

// writeback paces the IO that no producer waits for: it sends journaled bytes from
// the page cache to their segments' blocks, steadily and as they accumulate, and
// runs the checkpoints' syncs.
//
// Commits share the device with it. Left to the kernel or to a checkpoint, the same
// bytes would arrive in bursts of many megabytes, and every commit behind a burst
// would wait for all of it.
type writeback struct {
	store    *Store
	queue    fifo[*segmentFile]
	inFlight Position
}

// consider queues f if it has work to do.
func (w *writeback) consider(f *segmentFile) {
	if !f.queued && (f.written-f.flushed >= writebackChunk || f.owesCheckpoint()) {
		f.queued = true
		w.queue.push(f)
	}
	w.advance()
}

// window is how much may be in flight. It follows the size of the commits, so that
// writeback keeps up with any load that the journal takes. It opens fourfold with each
// eighth of the journal that fills past the half: a checkpoint that is losing the race
// had better slow the commits now than have every append sync its own segment later.
func (w *writeback) window() Position {
	g := &w.store.commits
	eighths := 8 * (g.head.At - g.tail.At) / g.head.Capacity()
	window := max(writebackChunk, Position(g.lastSize)) << (2 * max(0, eighths-4))
	if w.store.truncating > 0 {
		return max(window, hurriedWindow)
	}
	return window
}

func (w *writeback) advance() {
	for w.queue.len() > 0 && w.inFlight < w.window() && w.store.dir.Err() == nil && !w.store.closed {
		f := w.queue.pop()
		f.queued = false
		w.start(f)
	}
}

// start does nothing to a file that is busy, which is considered again afterwards.
func (w *writeback) start(f *segmentFile) {
	switch unflushed := f.written - f.flushed; {
	case f.op.InFlight():
		return
	case f.owesCheckpoint() && (unflushed < 2*writebackChunk || f.flushed >= f.checkpointEnd):
		f.cost = max(unflushed, minWritebackCost)
		f.sync()
	case unflushed >= writebackChunk:
		// Up to a page's end, so that the page being appended to is written only once.
		end := min(f.written, f.flushed+w.window()) &^ (netio.BlockSize - 1)
		f.cost = end - f.flushed
		f.flush(end)
	}
	w.inFlight += f.cost
}

// finished is called when an operation on f has ended, whoever started it.
func (w *writeback) finished(f *segmentFile) {
	w.inFlight, f.cost = w.inFlight-f.cost, 0
	w.consider(f)
}
