package engine

import (
	"cmp"
	"slices"

	"millrace/netio"
)

// An Aborted tells a consumer to drop a producer's transactional batches, from First until
// its next abort marker.
type Aborted struct {
	ProducerID int64
	First      Offset
}

// cursorAborts is a reader's piece of the aborted index. It holds for one edition of one log:
// an entry whose marker had gone would have the consumer drop committed records.
type cursorAborts struct {
	abortWindow
	log     *Log
	edition int
}

// readCommitted stops where its knowledge of the aborts ends.
func (l *Log) readCommitted(c *Cursor, req Request) (Records, bool) {
	stable := req.Below
	known, window := l.knownAborts(c, req.From, stable)
	if known <= req.From {
		return Records{}, false
	}
	req.Below = known
	r, found := l.read(c, req)
	// After a gap even the first batch may end too high.
	if r.Next > known || found && r.Size() == 0 && req.From >= l.tail.start && req.AtLeastOne {
		r.Release(l.store.loop)
		return Records{Next: req.From}, known == stable
	}
	if r.Size() > 0 && req.From < l.abortsEnd {
		r.Aborted = l.listAborted(window, req.From, r.Next)
	}
	return r, found
}

// knownAborts says how far toward below the aborts are known, either to the cursor's
// window or, if that is nil, to the segments' recent entries.
func (l *Log) knownAborts(c *Cursor, from, below Offset) (known Offset, _ *abortWindow) {
	if known = below; from < l.abortsEnd {
		for s, first := range l.abortsOver(from, below) {
			if s.aborts.cold > from {
				known = min(known, first)
			}
		}
	}
	if w := c.aborts; known < below && w != nil && w.log == l && w.edition == l.edition && w.covers(from) && w.below > known {
		return min(below, w.below), &w.abortWindow
	}
	return known, nil
}

func (l *ledger) listAborted(window *abortWindow, from, below Offset) (list []Aborted) {
	add := func(entries []abort) {
		for _, a := range entries {
			if a.overlaps(from, below) {
				list = append(list, Aborted{a.producerID, a.first})
			}
			if window == nil && a.stable >= below {
				return
			}
		}
	}
	if window != nil {
		add(window.aborts)
		return list
	}
	for s := range l.abortsOver(from, below) {
		add(s.aborts.recentFrom(from))
	}
	slices.SortFunc(list, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) })
	return list
}

// SeekCommitted is Seek for a reader of committed transactions, at an offset below StableEnd.
// It also teaches c as much of the aborted index as the next Read needs, and a bounded piece more.
func (l *Log) SeekCommitted(c *Cursor, offset Offset, done func()) {
	l.Seek(c, offset, (&committedSeek{log: l, cursor: c, offset: offset, done: done}).placed)
}

// A committedSeek finds the batches first, and then the aborts that overlap them.
type committedSeek struct {
	log    *Log
	cursor *Cursor
	offset Offset
	done   func()

	seg    *segment
	search *abortSearch
	window abortWindow
	err    error
}

// pointless reports whether no Read at the offset could have a use for the aborted index.
func (s *committedSeek) pointless() bool {
	l := s.log
	return l.Err() != nil || l.Truncating() || s.offset < l.start || s.offset >= l.abortsEnd
}

func (s *committedSeek) placed() {
	l, c := s.log, s.cursor
	if s.pointless() || len(c.ahead) == 0 {
		s.done()
		return
	}
	need := c.ahead[0].Next
	if known, _ := l.knownAborts(c, s.offset, need); known == need {
		s.done()
		return
	}
	// A transaction that is open may yet abort.
	s.seg, s.search = c.seg, l.newAbortSearch(s.offset, l.producers.open.stable(min(c.seg.next, l.end)))
	l.background(netio.Lookup, func() { s.window, s.err = s.search.window(s.offset, need) }, s.searched)
}

func (s *committedSeek) searched() {
	l := s.log
	switch {
	case s.pointless():
		s.done()
	case s.search.edition != l.edition || s.err != nil && s.search.outdated(l) || !l.holds(s.seg):
		l.SeekCommitted(s.cursor, s.offset, s.done)
	case s.err != nil:
		_ = l.searchOutcome(s.err, false) // The next Read finds the log offline, or asks again.
		s.done()
	default:
		if s.cursor.aborts = (&cursorAborts{s.window, l, l.edition}); s.seg.file == nil {
			l.Seek(s.cursor, s.offset, s.done)
		} else {
			s.done()
		}
	}
}
