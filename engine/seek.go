package engine

import (
	"errors"
	"slices"
	"sort"

	"millrace/engine/index"
	"millrace/netio"
)

// ErrBusy ends a seek that lacked a descriptor or memory. A later one may succeed.
var ErrBusy = errors.New("too many segments are being read")

// errBlemished ends a seek that met damage in a segment that is known to have some.
var errBlemished = errors.New("a damaged batch is in the way")

// A Match is the record that a seek by time found.
type Match struct {
	Offset    Offset
	Timestamp int64
}

// Seek opens the segment that holds an offset in [Start, Staged), and teaches
// c where that batch and some after it are. Then done runs, never before Seek has
// returned. A Read made at once will succeed, unless the log is offline by then,
// no longer holds the offset, or lacked a descriptor.
func (l *Log) Seek(c *Cursor, offset Offset, done func()) {
	if offset >= l.tail.start {
		l.tail.whenWritten(offset+1, func() {
			if l.Err() != nil || offset < l.start {
				done()
			} else {
				l.Seek(c, offset, done)
			}
		})
		return
	}
	s := l.segmentsFrom(offset)[0]
	k := l.newSeek(s, func(e index.Entry) bool { return e.Base <= offset })
	var ahead []index.Entry
	k.run(func() (err error) {
		ahead, err = k.search.batchesFrom(offset)
		return err
	}, func(err error) {
		c.seg, c.ahead = s, ahead
		c.barred, c.barredAt = errors.Is(err, errBlemished), offset
		done()
	})
}

// SeekTime finds the first record in [from, below) whose timestamp is at least
// the given one; below is at most DurableEnd. done gets nil if there is none,
// and may run before SeekTime returns.
func (l *Log) SeekTime(timestamp int64, from, below Offset, done func(*Match, error)) {
	if err := l.Err(); err != nil {
		done(nil, err)
		return
	}
	if below = min(below, l.end); below > l.tail.start { // A truncation may have lowered the end.
		l.tail.whenWritten(below, func() { l.SeekTime(timestamp, from, below, done) })
		return
	}
	candidates := l.segmentsFrom(from)
	i := slices.IndexFunc(candidates, func(s *segment) bool { return s.maxTimestamp >= timestamp })
	if i < 0 || candidates[i].base >= below || from >= below {
		done(nil, nil)
		return
	}
	s := candidates[i]
	k := l.newSeek(s, func(e index.Entry) bool { return e.Base < below && (e.Earlier < timestamp || e.Base <= from) })
	next, truncations := s.next, l.truncations
	var match *Match
	k.run(func() (err error) {
		match, err = k.search.firstAtTime(timestamp, from, below)
		return err
	}, func(err error) {
		if err != nil || match != nil && l.truncations == truncations {
			done(match, err)
			return
		}
		if match == nil && l.holds(s) { // The records that were late enough lay below from.
			from = next
		}
		l.SeekTime(timestamp, from, below, done)
	})
}

// newSearch copies what a job needs to know of s. The search starts at the last
// indexed batch for which before holds.
func (l *Log) newSearch(s *segment, before func(index.Entry) bool) *segmentSearch {
	search := &segmentSearch{
		dir: l.store.dir, stem: s.stem(l.dir), start: s.writtenScanner(l.dir),
		saved: s.saved, before: before, maxInflated: l.store.cfg.MaxInflatedBytes,
	}
	_, _, search.blemished = l.blemishIn(s)
	if n := sort.Search(len(s.unsaved), func(i int) bool { return !before(s.unsaved[i]) }); n > 0 {
		search.indexed, search.number = []index.Entry{s.unsaved[n-1]}, s.saved+n-1
	}
	return search
}

// A seek is the loop's half of a search: it lends the job the segment's file, or caches the one that the job opens.
type seek struct {
	log    *Log
	seg    *segment
	search *segmentSearch
	held   *segmentFile // Nil if the segment was not open.
	err    error
	done   func(error)
}

func (l *Log) newSeek(s *segment, before func(index.Entry) bool) *seek {
	return &seek{log: l, seg: s, search: l.newSearch(s, before), held: s.file}
}

// run does work in a job, with the segment's file open.
func (k *seek) run(work func() error, done func(error)) {
	if store := k.log.store; k.held != nil {
		k.held.hold()
		k.search.file = k.held.file
	} else if !store.files.reserveForReader() {
		store.background(netio.Lookup, func() {}, func() { done(ErrBusy) })
		return
	}
	k.done = done
	k.log.background(netio.Lookup, func() {
		if k.err = k.search.open(); k.err == nil {
			k.err = work()
		}
	}, k.searched)
}

func (k *seek) searched() {
	l := k.log
	gone := l.deleted || !l.holds(k.seg)
	switch {
	case k.held != nil:
		defer k.held.release(l.store.loop)
	case gone || k.err != nil:
		l.store.files.close(k.search.file)
	default:
		l.store.files.add(l, k.seg, k.search.file)
	}
	if _, _, blemished := l.blemishIn(k.seg); blemished && !gone && k.err != nil && !isShortage(k.err) {
		k.done(errBlemished) // The log may be the only good copy of all else, so it stays online.
		return
	}
	k.done(l.searchOutcome(k.err, gone))
}

func (l *Log) searchOutcome(err error, segmentGone bool) error {
	switch {
	case err == nil || segmentGone: // Missing files are no damage once they are deleted.
		return l.Err()
	case isShortage(err):
		return ErrBusy
	}
	l.MarkDamaged(err) // See confine.
	l.changed()
	return l.Err()
}
