package engine

import (
	"cmp"
	"slices"
	"time"

	"millrace/netio"
)

const (
	// scrubPlanning is how often logs are checked for being due, and a blemish is read again.
	scrubPlanning = time.Minute
	// minScrubCost is what a step counts for against the rate, however little it reads.
	minScrubCost = 16 << 10
)

// A scrubber reads a store's logs back from the device, so that damage is found while
// other replicas still have the records. It takes one step at a time, and paces them.
type scrubber struct {
	store  *Store
	queue  []*Log // The next is last.
	buf    []byte // Nil while the queue is empty.
	busy   bool   // A step is in flight.
	report ScrubReport

	planning, rest netio.Timer
}

// A ScrubReport is what a store's scrubber has done.
type ScrubReport struct {
	// In this run: bytes read, passes over one log, damage found, and index files rebuilt.
	Bytes, Passes, Found, Rebuilt int64
	// Blemished counts the logs that have a Blemish now.
	Blemished int
	// Oldest is a time since which every batch has been written or checked, or zero if there is none.
	Oldest time.Time
}

// Scrubbed visits every log.
func (s *Store) Scrubbed() ScrubReport {
	r := s.scrubber.report
	for _, l := range s.logs {
		if !s.scrubber.wanted(l) || l.empty() {
			continue
		}
		if l.Blemish() != nil {
			r.Blemished++
		}
		if since := time.UnixMilli(l.soundSince()); r.Oldest.IsZero() || since.Before(r.Oldest) {
			r.Oldest = since
		}
	}
	return r
}

func (l *ledger) empty() bool { return len(l.segments) == 0 || l.segments[0].size == 0 }

func (c *scrubber) start(s *Store) {
	c.store, c.planning.Fire, c.rest.Fire = s, c.plan, c.step
	c.plan()
}

func (c *scrubber) stop() {
	c.store.loop.StopTimer(&c.planning)
	c.store.loop.StopTimer(&c.rest)
	if c.queue = nil; !c.busy {
		c.step()
	}
}

func (c *scrubber) wanted(l *Log) bool { return l.Err() == nil && !c.store.closing() }

// plan queues the logs that are due: audits, then the passes under way, then the longest unread.
func (c *scrubber) plan() {
	s := c.store
	c.queue = slices.DeleteFunc(append(c.queue[:0], s.logs...), func(l *Log) bool { return !c.due(l) })
	slices.SortStableFunc(c.queue, func(a, b *Log) int { return cmp.Compare(b.scrubRank(), a.scrubRank()) })
	s.loop.After(&c.planning, min(scrubPlanning, cmp.Or(s.cfg.ScrubInterval, scrubPlanning)))
	if len(c.queue) > 0 && !c.busy && !c.rest.Pending() {
		s.loop.After(&c.rest, 0)
	}
}

func (c *scrubber) due(l *Log) bool {
	interval := c.store.cfg.ScrubInterval.Milliseconds()
	switch {
	case !c.wanted(l):
		return false
	case l.scrubbing.auditing || l.scrubbing.blemish != nil:
		return true
	case interval == 0 || l.empty():
		return false
	}
	age := c.store.nowMillis() - l.soundSince()
	return l.scrubbed.underWay() || age >= interval || age <= -interval // The clock may have been set back.
}

func (l *Log) scrubRank() int64 {
	switch {
	case l.scrubbing.auditing || l.scrubbing.blemish != nil:
		return -2
	case l.scrubbed.underWay():
		return -1
	}
	return l.soundSince()
}

// hurry puts l after the other audits, and before the rest.
func (c *scrubber) hurry(l *Log) {
	at := len(c.queue)
	for at > 0 && c.queue[at-1] != l && c.queue[at-1].scrubbing.auditing {
		at--
	}
	if c.queue = slices.Insert(c.queue, at, l); at == len(c.queue)-1 && !c.busy {
		c.store.loop.After(&c.rest, 0)
	}
}

func (c *scrubber) step() {
	s, l := c.store, c.next()
	if l == nil {
		s.pool.Put(c.buf)
		c.buf = nil
		return
	}
	if c.buf == nil {
		c.buf = s.pool.Get(walkStep)
	}
	r, buf, began := l.scrubbing.reading, c.buf, s.loop.Elapsed()
	var read int
	var err error
	c.busy = true
	l.background(netio.Scrub, func() { read, err = r.step(buf) }, func() {
		c.busy, c.report.Bytes = false, c.report.Bytes+int64(read)
		c.stepped(l, r, err)
		c.pause(l, read, s.loop.Elapsed()-began)
	})
}

// next returns a log that has a reading, or nil.
func (c *scrubber) next() *Log {
	for last := len(c.queue) - 1; last >= 0; last-- {
		if l := c.queue[last]; c.due(l) && !l.Truncating() && c.prepare(l) {
			return l
		}
		c.queue = slices.Delete(c.queue, last, last+1)
	}
	return nil
}

// prepare reports false at the end of a pass.
func (c *scrubber) prepare(l *Log) bool {
	state, at := &l.scrubbing, &l.scrubbed
	if r := state.reading; r != nil && l.holds(r.seg) {
		return true
	}
	if !at.underWay() {
		l.beginScrub(c.store.nowMillis())
	}
	s := l.segmentToScrub()
	if s == nil {
		c.finish(l)
		return false
	}
	if !at.in(s) {
		at.id, at.revision, at.pos, at.next, state.blemish = s.id, s.revision, 0, s.base, nil
	}
	state.reading = l.newReading(s)
	return true
}

func (c *scrubber) finish(l *Log) {
	audited := l.scrubbing.auditing
	l.scrubbed, l.scrubbing = scrubCursor{since: l.scrubbed.began}, scrubState{soundUntil: l.scrubbing.soundUntil}
	if audited {
		l.scrubbing.soundUntil = c.store.loop.Elapsed() + auditLife
	}
	c.report.Passes++
	c.store.checkpointer.noteChange(l)
}

func (c *scrubber) stepped(l *Log, r *reading, err error) {
	state := &l.scrubbing
	if state.reading != r || !c.wanted(l) {
		return
	}
	if !l.holds(r.seg) || l.Truncating() || err != nil && (r.edition != l.edition || r.start != l.start) {
		state.reading = nil // Missing files are no damage once they are deleted.
		return
	}
	c.advance(l, r)
	if err == nil {
		return
	}
	c.queue = slices.DeleteFunc(c.queue, func(other *Log) bool { return other == l }) // Until the next plan.
	if state.reading = nil; !isShortage(err) {
		c.noteBlemish(l, err)
	}
}

func (c *scrubber) advance(l *Log, r *reading) {
	at := l.scrubbed
	if at.pos, at.next = r.scan.pos, r.scan.next; r.done {
		at.id, at.pos, at.next, l.scrubbing.reading = noSegment, 0, r.scan.limit, nil
		c.report.Rebuilt += int64(r.rebuilt)
	}
	if at != l.scrubbed {
		l.scrubbed, l.scrubbing.blemish = at, nil
		c.store.checkpointer.noteChange(l)
	}
}

// pause holds an audit to no rate, since a replica's repair waits for it.
func (c *scrubber) pause(l *Log, read int, took time.Duration) {
	s := c.store
	if s.closing() {
		c.step()
		return
	}
	worth := time.Duration(0)
	if last := len(c.queue) - 1; !l.scrubbing.auditing && (last < 0 || !c.queue[last].scrubbing.auditing) && s.cfg.ScrubRate > 0 {
		worth = time.Duration(float64(max(read, minScrubCost)) / s.cfg.ScrubRate * float64(time.Second))
	}
	s.loop.After(&c.rest, s.pause(worth, took))
}
