package engine

import (
	"slices"
	"time"

	"millrace/engine/journal"
	"millrace/netio"
	"millrace/netio/tally"
)

// noteDelay is how long the news of a bypassed append waits for a commit to ride
// on. Until it is journaled, damage to that append would pass for a torn write.
const noteDelay = 100 * time.Millisecond

// groupCommit makes a store's appends durable in rounds, with one journal write
// per round however many logs take part. A round closes at the end of any turn that
// finds the journal idle, and all that arrives during one write goes into the next.
// Only Config.CommitSpacing makes it wait for a timer.
type groupCommit struct {
	store *Store
	file  netio.File
	fill  journalFill

	head, tail journal.Cursor // Commits in [tail, head) are needed for recovery.
	durableSeq int64
	lastSize   int
	lastRound  time.Duration // When a log last joined one.

	open    []*writer // The logs with waiting batches, in order of arrival.
	closed  []*writer // The logs of the last round.
	closing netio.Task
	spacing netio.Timer // Pending while the last commit is too recent for another.

	unnoted   []*writer
	noteTimer netio.Timer
	unvouched []*writer

	commit journal.Commit
	buffer commitBuffer
	blocks [1][]byte
	op     netio.Op

	batches            int // In commit.
	batchCounts, sizes tally.Histogram
	bypassedBytes      uint64
}

func (g *groupCommit) init(s *Store, file netio.File, head journal.Cursor, written int64) {
	g.store, g.file, g.head, g.tail = s, file, head, head
	g.fill = journalFill{commits: g, end: written}
	g.closing.Run, g.noteTimer.Fire, g.spacing.Fire, g.op.Done = g.closeRound, g.schedule, g.resume, g.committed
}

func (g *groupCommit) schedule() { g.store.loop.Defer(&g.closing) }

// resume schedules a round if anything waits for one.
func (g *groupCommit) resume() {
	if len(g.open) > 0 || len(g.unnoted) > 0 || len(g.unvouched) > 0 {
		g.schedule()
	}
}

func (g *groupCommit) join(w *writer) {
	g.open, g.lastRound = append(g.open, w), g.store.loop.Elapsed()
	g.schedule()
}

func (g *groupCommit) owesNote(w *writer) {
	if len(g.unnoted) == 0 {
		g.store.loop.After(&g.noteTimer, noteDelay)
	}
	if !w.noteDue {
		w.noteDue, g.unnoted = true, append(g.unnoted, w)
	}
}

func (g *groupCommit) owesVoucher(w *writer) {
	if !w.voucherDue {
		w.voucherDue, g.unvouched = true, append(g.unvouched, w)
		g.schedule()
	}
}

// forget drops the note that is owed for an idle log whose offsets are about to mean
// something else. Written after the checkpoint that says so, it would pass for news.
func (g *groupCommit) forget(w *writer) {
	if w.noteDue {
		w.noteDue, g.unnoted = false, slices.DeleteFunc(g.unnoted, func(other *writer) bool { return other == w })
	}
}

// halfFull reports whether it is time to free some of the journal.
func (g *groupCommit) halfFull() bool { return g.head.At-g.tail.At >= g.head.Capacity()/2 }

func (g *groupCommit) closeRound() {
	if g.op.InFlight() || g.spacing.Pending() || g.store.dir.Err() != nil || g.store.closed {
		return
	}
	memory := g.buffer.next()
	if memory == nil {
		return // Until reclaim.
	}
	g.commit.Reset(g.head, memory[:min(len(memory), g.head.Room(g.tail), g.fill.room(g.head))])
	g.batches = 0
	taken := 0
	for taken < len(g.open) && g.take(g.open[taken]) {
		taken++
	}
	g.closed = append(g.closed[:0], g.open[:taken]...)
	g.open = append(g.open[:0], g.open[taken:]...)

	g.addVouchers()
	if !g.commit.Empty() || !g.noteTimer.Pending() {
		g.addNotes()
	}
	if !g.commit.Empty() {
		g.submit()
	}
	for _, w := range g.closed[:taken] {
		w.log.tail.consider()
	}
	for _, w := range g.closed[:taken] {
		w.log.OnStaged()
	}
}

// take routes a log's waiting batches, unless they must wait for the next commit.
// What no commit has room for bypasses too, so a full journal slows appends but
// never stops them.
func (g *groupCommit) take(w *writer) bool {
	switch {
	case w.waitingBytes >= g.store.cfg.BypassBytes:
		g.bypass(w)
	case g.commit.Fits(w.waitingBytes):
		g.batches += len(w.waiting)
		w.journal(&g.commit, g.head.Seq)
		g.buffer.let(&w.log.tail)
	case g.commit.Empty():
		g.bypass(w)
	default:
		return false
	}
	return true
}

func (g *groupCommit) bypass(w *writer) {
	g.bypassedBytes += uint64(w.waitingBytes)
	w.bypass()
}

func (g *groupCommit) addVouchers() {
	added := 0
	for ; added < len(g.unvouched) && g.commit.Fits(0); added++ {
		w := g.unvouched[added]
		g.commit.Add(w.voucher(g.head.Seq), nil)
		w.voucherDue, g.closed = false, append(g.closed, w)
	}
	g.unvouched = slices.Delete(g.unvouched, 0, added)
}

func (g *groupCommit) addNotes() {
	for last := len(g.unnoted) - 1; last >= 0 && g.commit.Fits(0); last-- {
		w := g.unnoted[last]
		g.commit.Add(w.note(), nil)
		w.noteDue, g.unnoted = false, g.unnoted[:last]
	}
}

func (g *groupCommit) submit() {
	g.blocks[0] = g.commit.Seal()
	g.op.Kind, g.op.Flags, g.op.File = netio.Write, netio.Durable, g.file
	g.op.Pos, g.op.Bufs = g.head.Pos(), g.blocks[:]
	g.lastSize = len(g.blocks[0])
	if g.batches > 0 {
		g.batchCounts.Observe(g.batches)
		g.sizes.Observe(g.lastSize)
	}
	g.head = g.head.Advance(g.lastSize)
	g.store.syncs.begin(&g.op, g.store.loop.Elapsed())
	g.store.loop.Submit(&g.op)
	g.buffer.advance(g.lastSize)
	if spacing := g.store.cfg.CommitSpacing; spacing > 0 {
		g.store.loop.After(&g.spacing, spacing)
	}
	if g.halfFull() {
		g.store.checkpointer.startIfIdle()
	}
}

func (g *groupCommit) committed(_ int, err error) {
	g.store.syncs.end(&g.op, g.store.loop.Elapsed())
	if err != nil {
		g.store.dir.fail("writing the journal", err)
	} else {
		g.durableSeq = g.head.Seq - 1
	}
	for _, w := range g.closed {
		w.advance()
	}
	g.resume()
	g.store.closeIfReady()
}

// reclaim is called when a tail has been written.
func (g *groupCommit) reclaim() {
	g.buffer.reclaim()
	g.resume()
}

// release frees the journal below a cursor that a checkpoint has recorded.
func (g *groupCommit) release(tail journal.Cursor) {
	if g.tail = tail; g.halfFull() { // It filled meanwhile, perhaps too far for another commit to notice.
		g.store.checkpointer.start()
	}
	g.resume()
}
