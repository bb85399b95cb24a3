package window

import (
	"bytes"
	"cmp"
	"math"

	"millrace/streams/internal/state"
)

// A Spec describes windows. Sessions have a Gap; the others have a Size and an Advance.
type Spec struct {
	Size, Advance, Gap int64
	Grace              int64
	Retain             int64 // How long a closed window is kept.
	Final              bool  // Whether Sweep releases windows as they close.
}

const tableWindows = 'w'

// Fixed holds tumbling or hopping windows, which start at the multiples of Advance. A window closes once
// stream time reaches its end plus Grace. One row holds all there is of a key in a window:
//
//	| 'w' | start | key |  ->  | latest record's time - start: uvarint | aggregate |
//
// The clock's progress is | horizon: uvarint | key of the next row to release |.
type Fixed struct {
	spec  Spec
	store *state.Store
	clock clock
	// Windows that start before horizon are closed. It is kept in place of stream
	// time, so that restarting with a longer grace period opens none again.
	horizon         int64
	release, expiry timeline
	page            page
	key, value      []byte
}

// OpenFixed resumes from what store holds.
func OpenFixed(store *state.Store, spec Spec) (*Fixed, error) {
	f := &Fixed{
		spec: spec, store: store,
		clock:   clock{store: store, shape: appendNumber(appendNumber([]byte{kindFixed}, spec.Size), spec.Advance)},
		release: newTimeline(tableWindows), expiry: newTimeline(tableWindows),
	}
	return f, f.clock.load(func(r *reader) {
		f.horizon = r.number()
		if len(r.rest) >= headSize {
			f.release.next = bytes.Clone(r.rest)
		}
	})
}

// Flush puts stream time into the store.
func (f *Fixed) Flush() {
	progress := appendNumber(nil, f.horizon)
	if f.spec.Final {
		progress = append(progress, f.release.next...)
	}
	f.clock.save(progress)
}

// Windows returns how many of the windows that hold t are open and how many have closed,
// and the start of the first open one.
func (f *Fixed) Windows(t int64) (first int64, open, closed int) {
	advance := f.spec.Advance
	first = max(0, t-f.spec.Size+advance) / advance * advance
	n := (t-first)/advance + 1
	if first >= f.horizon {
		return first, int(n), 0
	}
	missed := min(n, (f.horizon-first-1)/advance+1)
	return first + missed*advance, int(n - missed), int(missed)
}

// Get lends the key's aggregate in the window at start, until the next call. If there is none, Value is nil.
func (f *Fixed) Get(key []byte, start int64) (Result, error) {
	f.key = appendWindowKey(f.key[:0], start, key)
	value, found, err := f.store.Get(f.key)
	if !found {
		return Result{Key: key, Span: f.spec.span(start)}, err
	}
	return f.spec.result(f.key, value)
}

// Put replaces the aggregate of an open window.
func (f *Fixed) Put(r Result) {
	f.clock.start()
	f.key = appendWindowKey(f.key[:0], r.Start, r.Key)
	f.value = append(appendNumber(f.value[:0], r.Time-r.Start), r.Value...)
	f.store.Put(f.key, f.value)
	f.release.note(f.key)
	f.expiry.note(f.key)
}

// Advance moves stream time up to t.
func (f *Fixed) Advance(t int64) { f.horizon = max(f.horizon, t-f.spec.Size-f.spec.Grace+1) }

// Due reports whether Sweep has work.
func (f *Fixed) Due() bool { return f.releasing() || f.expiry.due(f.horizon-f.spec.Retain) }

func (f *Fixed) releasing() bool { return f.spec.Final && f.release.due(f.horizon) }

// Sweep releases some closed windows, by start and then key, or else deletes some that have expired.
func (f *Fixed) Sweep(release func(Result)) error {
	if !f.releasing() {
		return f.expire()
	}
	if err := f.release.take(f.store, f.horizon, &f.page); err != nil {
		return err
	}
	for _, row := range f.page.rows {
		r, err := f.spec.result(row.key, row.value)
		if err != nil {
			return err
		}
		release(r)
	}
	return nil
}

func (f *Fixed) expire() error {
	err := f.expiry.take(f.store, max(0, f.horizon-f.spec.Retain), &f.page)
	for _, row := range f.page.rows {
		f.store.Delete(row.key)
	}
	return err
}

// QueryFixed returns the key's windows, earliest first. It seeks twice for each start that any key has.
func QueryFixed(b state.Backend, spec Spec, key []byte) ([]Result, error) {
	var results []Result
	for from := int64(0); ; {
		start, found, err := nextStart(b, from)
		if !found || err != nil {
			return results, err
		}
		rowKey := appendWindowKey(nil, start, key)
		value, found, err := b.Get(nil, rowKey)
		if found {
			var r Result
			r, err = spec.result(rowKey, value)
			results = append(results, r)
		}
		if start == math.MaxInt64 || err != nil {
			return results, err
		}
		from = start + 1
	}
}

// nextStart returns the earliest start of any window, from the given time on.
func nextStart(b state.Backend, from int64) (start int64, found bool, err error) {
	var r reader
	err = b.Scan(appendWindowKey(nil, from, nil), []byte{tableWindows, 0x80}, func(key, _ []byte) bool {
		r.rest = key[1:]
		start, found = r.time(), true
		return false
	})
	return start, found, cmp.Or(err, r.err)
}

func appendWindowKey(dst []byte, start int64, key []byte) []byte {
	return append(appendTime(append(dst, tableWindows), start), key...)
}

func (s *Spec) span(start int64) Span { return Span{start, Later(start, s.Size)} }

func (s *Spec) result(key, value []byte) (Result, error) {
	start, r := int64(timeOf(key)), reader{rest: value}
	latest := start + r.number()
	return Result{Key: key[headSize:], Span: s.span(start), Time: latest, Value: r.rest}, r.err
}
