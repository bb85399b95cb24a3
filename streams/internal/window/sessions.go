package window

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"millrace/streams/internal/state"
)

const (
	tableSessions = 's'
	tableTimers   = 't'
	tableRetained = 'x'

	sessionOpen   = 0
	sessionClosed = 1
)

// Sessions holds session windows. Records of a key that are at most Gap apart share a session, which
// closes once stream time passes its end plus Gap and Grace. Nothing merges with a closed session.
//
// A record that comes in order moves only its session's end, so that is kept out of the keys, and the
// record leaves no tombstone. The session's timer stays at an earlier end, and is set again when it fires.
// Starts are inverted, so that a scan from a record's time meets its neighbours first.
//
//	open      | 's' | key length | key | 0 | ^start |        ->  | end | timer | aggregate |
//	its timer | 't' | timer | start | key |
//	closed    | 's' | key length | key | 1 | ^start | end |  ->  | aggregate |
//	its timer | 'x' | end | start | key |
//
// The clock's progress is | horizon: uvarint |.
type Sessions struct {
	spec             Spec
	store            *state.Store
	clock            clock
	horizon          int64 // Sessions that end before it are closed.
	timers, retained timeline
	page             page
	key, to, value   []byte
	near             []Session
}

// A Session is an open one.
type Session struct {
	Span
	Value []byte
	timer int64
}

// A Merge is what a record does to its key's sessions.
type Merge struct {
	Span            // Of the session that results.
	Parts []Session // Those that it replaces, earliest first.
	Late  bool      // The session would be closed already.
}

// OpenSessions resumes from what store holds.
func OpenSessions(store *state.Store, spec Spec) (*Sessions, error) {
	s := &Sessions{
		spec: spec, store: store, clock: clock{store: store, shape: []byte{kindSessions}},
		timers: newTimeline(tableTimers), retained: newTimeline(tableRetained),
	}
	return s, s.clock.load(func(r *reader) { s.horizon = r.number() })
}

// Flush puts stream time into the store.
func (s *Sessions) Flush() { s.clock.save(appendNumber(nil, s.horizon)) }

// Find plans the merge for a record, and lends it until the next Find or Sweep. Nothing may be Due.
func (s *Sessions) Find(key []byte, t int64) (Merge, error) {
	s.page.reset()
	s.near = s.near[:0]
	s.key = appendOpenKey(s.key[:0], key, Later(t, s.spec.Gap))
	s.to = append(appendKeyed(s.to[:0], tableSessions, key), sessionClosed)
	m := Merge{Span: Span{t, t}}
	var damage error
	err := s.store.Scan(s.key, s.to, func(k, v []byte) bool {
		var part Session
		if part, damage = readOpen(k[len(s.to):], v); damage != nil || part.End < t-s.spec.Gap {
			return false
		}
		part.Value = s.page.keep(part.Value)
		s.near = append(s.near, part)
		m.Start, m.End = min(m.Start, part.Start), max(m.End, part.End)
		return part.Start > t // Open sessions are more than Gap apart.
	})
	slices.Reverse(s.near)
	m.Parts, m.Late = s.near, m.End < s.horizon
	return m, cmp.Or(err, damage)
}

// Put carries out a merge that is not late.
func (s *Sessions) Put(key []byte, m Merge, value []byte) {
	s.clock.start()
	merged := Session{Span: m.Span, Value: value, timer: m.End}
	for _, part := range m.Parts {
		if part.Start == m.Start {
			merged.timer = part.timer
		} else {
			s.remove(key, part)
		}
	}
	s.write(key, merged)
	s.setTimer(key, merged) // Even if it is set, since a torn commit may have lost it.
}

func (s *Sessions) write(key []byte, open Session) {
	s.key = appendOpenKey(s.key[:0], key, open.Start)
	s.value = append(appendTime(appendTime(s.value[:0], open.End), open.timer), open.Value...)
	s.store.Put(s.key, s.value)
}

func (s *Sessions) setTimer(key []byte, open Session) {
	s.key = appendTimerKey(s.key[:0], tableTimers, open.timer, open.Start, key)
	s.store.Put(s.key, nil)
	s.timers.note(s.key)
}

func (s *Sessions) remove(key []byte, open Session) {
	s.key = appendOpenKey(s.key[:0], key, open.Start)
	s.store.Delete(s.key)
	s.key = appendTimerKey(s.key[:0], tableTimers, open.timer, open.Start, key)
	s.store.Delete(s.key)
}

// Advance moves stream time up to t.
func (s *Sessions) Advance(t int64) { s.horizon = max(s.horizon, t-s.spec.Gap-s.spec.Grace) }

// Due reports whether Sweep has work.
func (s *Sessions) Due() bool {
	return s.timers.due(s.horizon) || s.retained.due(s.horizon-s.spec.Retain)
}

// Sweep closes some sessions, by end, start and then key, or else deletes some that have expired.
func (s *Sessions) Sweep(release func(Result)) error {
	if !s.timers.due(s.horizon) {
		return s.expire()
	}
	if err := s.timers.take(s.store, s.horizon, &s.page); err != nil {
		return err
	}
	for _, timer := range s.page.rows {
		if !s.timers.passed(timer.key) {
			break // One that was just set again comes first.
		}
		if err := s.fire(timer.key, release); err != nil {
			return err
		}
	}
	return nil
}

// fire closes a timer's session, unless it has grown since the timer was set.
func (s *Sessions) fire(timer []byte, release func(Result)) error {
	key, span, err := readTimer(timer)
	if err != nil {
		return err
	}
	s.key = appendOpenKey(s.key[:0], key, span.Start)
	value, found, err := s.store.Get(s.key)
	if found { // Only a torn commit leaves a timer without its session.
		var open Session
		if open, err = readOpen(s.key[len(s.key)-8:], value); err != nil {
			return err
		}
		if open.timer = span.End; open.timer < open.End {
			s.postpone(key, open)
		} else {
			s.close(key, open, release)
		}
	}
	s.store.Delete(timer)
	return err
}

func (s *Sessions) postpone(key []byte, open Session) {
	open.timer = open.End
	s.write(key, open)
	s.setTimer(key, open)
}

func (s *Sessions) close(key []byte, open Session, release func(Result)) {
	open.Value = bytes.Clone(open.Value) // The store's loan ends with the first write.
	s.remove(key, open)
	s.retain(key, open)
	if s.spec.Final {
		release(Result{Key: key, Span: open.Span, Time: open.End, Value: open.Value})
	}
}

func (s *Sessions) retain(key []byte, closed Session) {
	if closed.End < s.horizon-s.spec.Retain {
		return
	}
	s.key = appendClosedKey(s.key[:0], key, closed.Span)
	s.store.Put(s.key, closed.Value)
	s.key = appendTimerKey(s.key[:0], tableRetained, closed.End, closed.Start, key)
	s.store.Put(s.key, nil)
	s.retained.note(s.key)
}

func (s *Sessions) expire() error {
	if err := s.retained.take(s.store, max(0, s.horizon-s.spec.Retain), &s.page); err != nil {
		return err
	}
	for _, timer := range s.page.rows {
		key, span, err := readTimer(timer.key)
		if err != nil {
			return err
		}
		s.key = appendClosedKey(s.key[:0], key, span)
		s.store.Delete(s.key)
		s.store.Delete(timer.key)
	}
	return nil
}

// QuerySessions returns the key's sessions, by start and then end.
func QuerySessions(b state.Backend, key []byte) ([]Result, error) {
	var results []Result
	var damage error
	prefix := appendKeyed(nil, tableSessions, key)
	err := b.Scan(append(bytes.Clone(prefix), sessionOpen), append(prefix, sessionClosed+1), func(k, v []byte) bool {
		read := readOpen
		if k[len(prefix)] == sessionClosed {
			read = readClosed
		}
		session, err := read(k[len(prefix)+1:], bytes.Clone(v))
		damage = err
		results = append(results, Result{Key: key, Span: session.Span, Time: session.End, Value: session.Value})
		return damage == nil
	})
	slices.SortFunc(results, func(a, b Result) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	return results, cmp.Or(err, damage)
}

func invert(t int64) int64 { return math.MaxInt64 - t }

func appendOpenKey(dst, key []byte, start int64) []byte {
	return appendTime(append(appendKeyed(dst, tableSessions, key), sessionOpen), invert(start))
}

func appendClosedKey(dst, key []byte, span Span) []byte {
	dst = append(appendKeyed(dst, tableSessions, key), sessionClosed)
	return appendTime(appendTime(dst, invert(span.Start)), span.End)
}

func appendTimerKey(dst []byte, table byte, at, start int64, key []byte) []byte {
	return append(appendTime(appendTime(append(dst, table), at), start), key...)
}

// readOpen and readClosed are given the times at the end of a row's key.
func readOpen(times, value []byte) (Session, error) {
	k, v := reader{rest: times}, reader{rest: value}
	s := Session{Span: Span{invert(k.time()), v.time()}, timer: v.time()}
	s.Value = v.rest
	return s, cmp.Or(k.err, v.err)
}

func readClosed(times, value []byte) (Session, error) {
	k := reader{rest: times}
	span := Span{invert(k.time()), k.time()}
	return Session{Span: span, Value: value}, k.err
}

func readTimer(timer []byte) (key []byte, span Span, err error) {
	r := reader{rest: timer[1:]}
	span.End, span.Start = r.time(), r.time()
	return r.rest, span, r.err
}
