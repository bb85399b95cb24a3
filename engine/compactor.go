package engine

import (
	"errors"
	"math"
	"slices"
	"time"

	"millrace/engine/batch"
	"millrace/netio"
)

const (
	// While a store has committed within busyWindow, each step of background work is followed by
	// a rest of busyRest times its own length, up to maxRest.
	busyWindow = time.Second
	busyRest   = 3
	maxRest    = time.Second
	// compactionRetry is how long a log whose pass failed is passed over.
	compactionRetry = time.Minute
)

// compactionState is what a log keeps, for this run only, about its compaction.
type compactionState struct {
	limit, settled Offset // From AllowCompaction.
	revision       int32  // The last one used.
	retryAt        time.Duration
}

// lower follows a truncation.
func (c *compactionState) lower(stable, end Offset) {
	c.limit, c.settled = min(c.limit, stable), min(c.settled, end)
}

// AllowCompaction says that limit is the last stable offset, so that the records below it
// may stand in for earlier ones, and that every replica has compacted below settled, so
// that tombstones and markers there may expire. It also rolls a segment that has waited
// too long to be compacted.
func (l *Log) AllowCompaction(limit, settled Offset) {
	l.compaction.limit, l.compaction.settled = limit, settled
	s, c := l.active(), &l.Policy.Compaction
	if c.Enabled && l.Err() == nil && !l.Truncating() && s != nil && s.size > 0 && l.store.nowMillis()-s.created >= c.MaxLagMillis {
		l.preparer.roll()
	}
}

// Compacted is the offset below which no key is in the log twice, and no record was aborted.
// It waits for a checkpoint: other replicas drop tombstones and markers on its word, so a crash must
// not bring back the records that those stood against.
func (l *Log) Compacted() Offset { return max(l.start, min(l.compacted, l.recorded.compacted)) }

// Compact compacts the logs that are due, in the background, until none is.
func (s *Store) Compact() {
	if s.compactor.log == nil {
		s.compactor.begin()
	}
}

// A compactor runs a store's passes, one at a time, and paces their steps.
type compactor struct {
	store *Store
	log   *Log // Nil between passes.
	pass  *pass
	rest  netio.Timer
}

func (c *compactor) init(s *Store) { c.store, c.rest.Fire = s, c.step }

// begin starts on the dirtiest log that is due.
func (c *compactor) begin() {
	var worst backlog
	for _, l := range c.store.logs {
		if !c.wanted(l) || c.store.loop.Elapsed() < l.compaction.retryAt {
			continue
		}
		if b := l.backlog(&l.Policy.Compaction, l.compaction.limit, l.compaction.settled, c.store.nowMillis()); b.due && (c.log == nil || b.ratio > worst.ratio) {
			c.log, worst = l, b
		}
	}
	if c.log != nil {
		c.pass = c.newPass(worst.dirty)
		c.store.loop.After(&c.rest, 0)
	}
}

func (c *compactor) newPass(dirty []*segment) *pass {
	l, store, now := c.log, c.store, c.store.nowMillis()
	p := &pass{
		home: store.dir, dir: l.dir, revision: c.nextRevision(),
		segmentBytes: l.Policy.SegmentBytes, settled: l.compaction.settled,
		nowMillis: now, newHorizon: now + min(l.Policy.Compaction.TombstoneMillis, math.MaxInt64-now),
		memory: netio.NewPool(0), sieve: batch.Sieve{Admitted: store.cfg.MaxInflatedBytes},
		end: l.compacted, segments: slices.Clone(l.segments), horizon: batch.NoHorizon,
	}
	first := max(l.compacted, l.start)
	if len(dirty) > 0 {
		p.end = dirty[len(dirty)-1].next
	}
	p.keys = newKeyMap(p.memory.Get(keyMapSize(int64(p.end-first), store.cfg.KeyMapBytes)), first, store.commits.head.Salt)
	p.mapping = p.walk(dirty)
	p.stopAtEnd()
	return p
}

// nextRevision never repeats a name, which a file that waits to be deleted may still have.
func (c *compactor) nextRevision() int32 {
	l := c.log
	for _, s := range l.segments {
		l.compaction.revision = max(l.compaction.revision, s.revision)
	}
	l.compaction.revision++
	return l.compaction.revision
}

func (c *compactor) wanted(l *Log) bool {
	return l.Policy.Compaction.Enabled && l.Err() == nil && !l.Truncating() && !l.hold.moving() && !c.store.closing()
}

// interrupt cuts a rest short if the pass is no longer wanted.
func (c *compactor) interrupt() {
	if c.rest.Pending() && !c.wanted(c.log) {
		c.store.loop.StopTimer(&c.rest)
		c.end()
	}
}

func (c *compactor) step() {
	l, p, began := c.log, c.pass, c.store.loop.Elapsed()
	switch {
	case !c.wanted(l):
		c.end()
	case p.done():
		l.compacted, l.horizon, l.overdue = p.end, p.horizon, p.overdue
		if c.store.checkpointer.noteChange(l); l.compacted > l.recorded.compacted && l.compaction.settled < l.compacted {
			c.store.checkpointer.request(l) // Other replicas may be waiting to hear of it.
		}
		c.end()
	default:
		p.verdicts.search = l.newAbortSearch(p.reading().base, p.reading().next)
		var moved int
		var err error
		c.store.background(netio.Compact, func() { moved, err = p.step() }, func() {
			c.stepped(err, c.pause(moved, c.store.loop.Elapsed()-began))
		})
	}
}

func (c *compactor) stepped(err error, pause time.Duration) {
	l, p := c.log, c.pass
	if p.unread != nil && p.verdicts.search.outdated(l) { // It may have needed a segment that has gone.
		c.end()
		return
	}
	if skipped, useless := p.skipBelow(l.start); skipped {
		if c.discard(useless); isDamage(err) || errors.Is(err, errUnreadable) { // Missing files are no damage once they are deleted.
			err = nil
		}
	}
	if err != nil {
		c.failed(err)
	}
	if err != nil || !c.wanted(l) {
		c.end()
		return
	}
	if r := p.rewrite; r != nil && r.done {
		p.segments, p.rewrite = p.segments[len(r.sources):], nil
		c.replace(r)
	}
	c.store.loop.After(&c.rest, pause)
}

// pause is the rest that follows a step.
func (c *compactor) pause(moved int, took time.Duration) time.Duration {
	return c.store.pause(time.Duration(float64(moved)/c.store.cfg.CompactionRate*float64(time.Second)), took)
}

// pause is the rest that follows a step of background work, whose bytes are worth some time at its rate.
func (s *Store) pause(worth, took time.Duration) time.Duration {
	pause := worth - took
	if s.loop.Elapsed()-s.commits.lastRound < busyWindow {
		pause = max(pause, min(busyRest*took, maxRest))
	}
	return pause
}

func (c *compactor) failed(err error) {
	l, s := c.log, c.store
	if errors.Is(err, errUnreadable) || !l.absorb("compacting a segment", err) {
		s.cfg.Logger.Warn("compaction postponed", "partition", l.String(), "err", err)
		l.compaction.retryAt = s.loop.Elapsed() + compactionRetry
		s.checkpointer.request(l) // It frees the space of what has been replaced.
	}
}

// end keeps the groups that were replaced, whether or not the pass got to its end.
func (c *compactor) end() {
	l, p := c.log, c.pass
	c.discard(p.rewrite)
	c.store.background(netio.Compact, p.release, func() {
		c.log, c.pass = nil, nil
		l.changed()
		c.begin()
	})
}

// replace puts a finished rewrite in the place of its sources. Readers that hold those keep
// them, and their files go after the next checkpoint.
func (c *compactor) replace(r *rewrite) {
	if r.needless() {
		return
	}
	l := c.log
	l.edition++
	i := slices.Index(l.segments, r.sources[0])
	l.segments = slices.Delete(l.segments, i, i+len(r.sources))
	if r.out.size > 0 {
		l.segments = slices.Insert(l.segments, i, r.out)
	}
	l.removal.drop(r.sources)
	for _, s := range r.sources {
		c.store.checkpointer.noteAppend(l, int(s.size)) // Space to free counts toward a checkpoint too.
	}
}

// discard deletes what an unfinished rewrite has written, if there is one.
func (c *compactor) discard(r *rewrite) {
	if r != nil && r.out.size > 0 {
		c.log.removal.removeSegments([]*segment{r.out})
	}
}
