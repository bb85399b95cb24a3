package engine

import (
	"time"

	"millrace/engine/journal"
	"millrace/netio"
)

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

	journalDebts

	commit journal.Commit
	buffer commitBuffer
	blocks [1][]byte
	op     netio.Op

	batches int         // In commit.
	stats   CommitStats // But for Syncs, which the store times.
}

func (g *groupCommit) init(s *Store, file netio.File, head journal.Cursor, written int64) {
	g.store, g.file, g.head, g.tail = s, file, head, head
	g.fill = journalFill{commits: g, end: written}
	g.journalDebts.init(g)
	g.closing.Run, g.spacing.Fire, g.op.Done = g.closeRound, g.resume, g.committed
}

func (g *groupCommit) schedule() { g.store.loop.Defer(&g.closing) }

// resume schedules a round if anything waits for one.
func (g *groupCommit) resume() {
	if len(g.open) > 0 || g.inDebt() {
		g.schedule()
	}
}

func (g *groupCommit) join(w *writer) {
	g.open, g.lastRound = append(g.open, w), g.store.loop.Elapsed()
	g.schedule()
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

	g.closed = g.addVouchers(&g.commit, g.head.Seq, g.closed)
	g.addNotes(&g.commit)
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
	g.stats.BypassedBytes += uint64(w.waitingBytes)
	w.bypass()
}

func (g *groupCommit) submit() {
	g.blocks[0] = g.commit.Seal()
	g.op.Kind, g.op.Flags, g.op.File = netio.Write, netio.Durable, g.file
	g.op.Pos, g.op.Bufs = g.head.Pos(), g.blocks[:]
	g.lastSize = len(g.blocks[0])
	if g.batches > 0 {
		g.stats.Batches.Observe(g.batches)
		g.stats.Bytes.Observe(g.lastSize)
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
