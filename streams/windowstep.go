package streams

import (
	"millrace/streams/internal/window"
)

// A fold is how a windowed step aggregates. Its functions guard those of the user.
type fold[K, V, A any] struct {
	add   func(key K, value V, result A, found bool) (A, error)
	merge func(key K, earlier, later A) (A, error)
}

// A windowStep aggregates windows in a task.
type windowStep[K, V, A any] struct {
	timedStep
	fold[K, V, A]
	keyCodec windowedCodec[K]
	codec    Codec[A]
	spec     window.Spec
	forward  handler[Windowed[K], A]
	key      []byte // That of the record in process.
	letter   []byte // That of the result being released.
}

func openWindowStep[K, V, A any](w *wiring, t WindowTable[K, A], f fold[K, V, A]) handler[K, V] {
	s := &windowStep[K, V, A]{
		timedStep: newTimedStep(w, t.table.store), fold: f,
		keyCodec: newWindowedCodec(t.key, t.windows), codec: t.table.changes.value,
		spec: t.windows.spec(), forward: t.table.changes.node.open(w),
	}
	var apply func(record[K, V]) error
	if t.windows.sessions {
		sessions, err := window.OpenSessions(s.store.Store, s.spec)
		s.start(sessions, err, func() error { return sessions.Sweep(s.release) })
		apply = (&sessionStep[K, V, A]{windowStep: s, sessions: sessions}).apply
	} else {
		windows, err := window.OpenFixed(s.store.Store, s.spec)
		s.start(windows, err, func() error { return windows.Sweep(s.release) })
		apply = (&fixedStep[K, V, A]{windowStep: s, windows: windows}).apply
	}
	return func(r record[K, V]) {
		s.drain()
		var err error
		if s.key, err = stateKey(t.key, s.key, r); err == nil {
			err = apply(r)
		}
		if err != nil {
			w.Fail(s.name, err)
		}
		s.catchUp()
	}
}

// encode replaces buf with a result for the key in process, which must fit the changelog.
func (s *windowStep[K, V, A]) encode(buf []byte, result A) ([]byte, error) {
	buf, err := encode(s.codec, "state", buf[:0], result)
	if err != nil {
		return buf, err
	}
	return buf, s.fits(s.key, buf)
}

// release passes on a final result.
func (s *windowStep[K, V, A]) release(r window.Result) {
	s.letter = s.keyCodec.appendSpan(append(s.letter[:0], r.Key...), r.Span)
	s.Release(s.letter, r.Value, r.Time, func() {
		key, err := decode(s.keyCodec.inner, "key", r.Key)
		var value A
		if err == nil {
			value, err = decode(s.codec, "state", r.Value)
		}
		if err != nil {
			s.Fail(s.name, err)
			return
		}
		s.forward(record[Windowed[K], A]{windowed(key, r.Span), value, meta{time: r.Time}})
	})
}

// A fixedStep aggregates tumbling or hopping windows.
type fixedStep[K, V, A any] struct {
	*windowStep[K, V, A]
	windows *window.Fixed
	updates []windowUpdate[A] // Reused, with their buffers.
}

type windowUpdate[A any] struct {
	window.Result
	value A
}

// apply computes every window before it changes any, so that a bad record changes none.
func (s *fixedStep[K, V, A]) apply(r record[K, V]) error {
	first, open, closed := s.windows.Windows(r.time)
	for len(s.updates) < open {
		s.updates = append(s.updates, windowUpdate[A]{})
	}
	updates := s.updates[:open]
	for i := range updates {
		if err := s.compute(&updates[i], r, first+int64(i)*s.spec.Advance); err != nil {
			return err
		}
	}
	for range closed {
		s.Late(s.name, r.time)
	}
	s.windows.Advance(r.time)
	for i := range updates {
		u := &updates[i]
		s.windows.Put(u.Result)
		if !s.spec.Final {
			s.forward(record[Windowed[K], A]{windowed(r.key, u.Span), u.value, meta{time: u.Time, headers: r.headers}})
		}
	}
	return nil
}

func (s *fixedStep[K, V, A]) compute(u *windowUpdate[A], r record[K, V], start int64) error {
	old, err := s.windows.Get(s.key, start)
	if !s.ok(err) {
		return err
	}
	var result A
	if old.Value != nil {
		if result, err = decode(s.codec, "state", old.Value); err != nil {
			return err
		}
	}
	if u.value, err = s.add(r.key, r.value, result, old.Value != nil); err != nil {
		return err
	}
	u.Key, u.Span, u.Time = s.key, old.Span, max(old.Time, r.time)
	u.Value, err = s.encode(u.Value, u.value)
	return err
}

// A sessionStep aggregates sessions.
type sessionStep[K, V, A any] struct {
	*windowStep[K, V, A]
	sessions *window.Sessions
	value    []byte
}

func (s *sessionStep[K, V, A]) apply(r record[K, V]) error {
	m, err := s.sessions.Find(s.key, r.time)
	if !s.ok(err) {
		return err
	}
	if m.Late {
		s.Late(s.name, r.time)
		return nil
	}
	result, err := s.mergeParts(r.key, m.Parts)
	if err != nil {
		return err
	}
	if result, err = s.add(r.key, r.value, result, len(m.Parts) > 0); err != nil {
		return err
	}
	if s.value, err = s.encode(s.value, result); err != nil {
		return err
	}
	s.sessions.Put(s.key, m, s.value)
	s.sessions.Advance(r.time)
	if !s.spec.Final {
		s.update(r, m, result)
	}
	return nil
}

func (s *sessionStep[K, V, A]) mergeParts(key K, parts []window.Session) (merged A, err error) {
	for i, part := range parts {
		result, err := decode(s.codec, "state", part.Value)
		if err == nil && i > 0 {
			result, err = s.merge(key, merged, result)
		}
		if err != nil {
			return merged, err
		}
		merged = result
	}
	return merged, nil
}

// update passes on the deletion of the sessions that a merge replaced, and then its result.
func (s *sessionStep[K, V, A]) update(r record[K, V], m window.Merge, result A) {
	for _, part := range m.Parts {
		if part.Span != m.Span {
			s.forward(record[Windowed[K], A]{key: windowed(r.key, part.Span), meta: meta{time: part.End, headers: r.headers, noValue: true}})
		}
	}
	s.forward(record[Windowed[K], A]{windowed(r.key, m.Span), result, meta{time: m.End, headers: r.headers}})
}
