package streams

import (
	"time"

	"millrace/streams/internal/state"
	"millrace/streams/internal/window"
)

// A WindowedStream is a stream cut into windows, ready to be aggregated.
type WindowedStream[K, V any] struct {
	stream  Stream[K, V]
	windows Windows
}

// Window cuts a stream into windows, key by key. A step's state suits only the kind, size and advance
// that made it; to change those, give the step a new name.
func Window[K, V any](s Stream[K, V], windows Windows) WindowedStream[K, V] {
	return WindowedStream[K, V]{s, windows}
}

// Count returns the number of records of each key in each window, encoded as [Int64].
func (s WindowedStream[K, V]) Count(name string) WindowTable[K, int64] {
	return newWindowTable(s, name, Int64(), fold[K, V, int64]{
		add:   func(_ K, _ V, n int64, _ bool) (int64, error) { return n + 1, nil },
		merge: func(_ K, a, b int64) (int64, error) { return a + b, nil },
	})
}

// Reduce is like [Stream.Reduce] within each window. f also merges sessions, the earlier one first.
func (s WindowedStream[K, V]) Reduce(name string, f func(V, V) (V, error)) WindowTable[K, V] {
	s.stream.owner().need("Reduce "+name, f != nil)
	return newWindowTable(s, name, s.stream.value, fold[K, V, V]{
		add: func(_ K, value, result V, found bool) (V, error) {
			if !found {
				return value, nil
			}
			return call2(f, result, value)
		},
		merge: func(_ K, a, b V) (V, error) { return call2(f, a, b) },
	})
}

// AggregateWindows is like [Aggregate] within each window. When a record bridges two sessions, merge is
// given their results, the earlier one first, and then add is given the record. Only sessions need merge.
func AggregateWindows[K, V, A any](s WindowedStream[K, V], name string, codec Codec[A], add func(K, V, A) (A, error), merge func(K, A, A) (A, error)) WindowTable[K, A] {
	s.stream.owner().need("AggregateWindows "+name, codec != nil && add != nil && (merge != nil || !s.windows.sessions))
	return newWindowTable(s, name, codec, fold[K, V, A]{
		add:   func(key K, value V, result A, _ bool) (A, error) { return call3(add, key, value, result) },
		merge: func(key K, a, b A) (A, error) { return call3(merge, key, a, b) },
	})
}

// A WindowTable holds a result for each key and window. A result's event time is that of the latest
// record in its window. The zero WindowTable belongs to no application.
type WindowTable[K, V any] struct {
	table   Table[Windowed[K], V] // Only for its changes and its store, whose rows are not a Table's.
	key     Codec[K]
	windows Windows
}

// A WindowValue is a key's result in one window, with the bounds of [Windowed].
type WindowValue[V any] struct {
	Start, End time.Time
	Value      V
}

func newWindowTable[K, V, A any](ws WindowedStream[K, V], name string, codec Codec[A], f fold[K, V, A]) WindowTable[K, A] {
	st := newStep(ws.stream.flow, name)
	if err := ws.windows.check(); err != nil {
		st.owner().mistake("step %s: %w", name, err)
	}
	s := keyed(st, ws.stream, "")
	changes := newStream(st.results(), WindowedKey(s.key, ws.windows), codec)
	changes.rekeyed = true
	t := WindowTable[K, A]{Table[Windowed[K], A]{changes: changes, store: st.newStore("")}, s.key, ws.windows}
	aligned(st, s).read(func(w *wiring) handler[K, V] { return openWindowStep(w, t, f) })
	return t
}

// To writes every update, or with [Windows.Final] every final result, to an existing topic under its
// [WindowedKey]. Among updates, a session that grows or merges gets a null value under its old bounds.
// A window that is deleted with age writes nothing.
func (t WindowTable[K, V]) To(topic string) { t.table.To(topic) }

// Updates returns the stream of what [WindowTable.To] writes, without the nulls. It counts as rekeyed.
func (t WindowTable[K, V]) Updates() Stream[Windowed[K], V] { return t.table.Updates() }

// Get returns a key's committed results, earliest first, in the windows that are open or retained.
// It may be called, and fails, as [Table.Get] does.
func (t WindowTable[K, V]) Get(key K) ([]WindowValue[V], error) {
	if t.key == nil {
		return nil, ErrNotReady
	}
	encoded, err := encode(t.key, "key", nil, key)
	if err != nil {
		return nil, err
	}
	var results []window.Result
	err = t.table.store.search(partitionKey(t.key, encoded), func(b state.Backend) (_ bool, err error) {
		if t.windows.sessions {
			results, err = window.QuerySessions(b, encoded)
		} else {
			results, err = window.QueryFixed(b, t.windows.spec(), encoded)
		}
		return len(results) > 0, err
	})
	if err != nil {
		return nil, err
	}
	var values []WindowValue[V]
	for _, r := range results {
		value, err := decode(t.table.changes.value, "state", r.Value)
		if err != nil {
			return nil, err
		}
		bounds := windowed(key, r.Span)
		values = append(values, WindowValue[V]{bounds.Start, bounds.End, value})
	}
	return values, nil
}
