package streams

import (
	"fmt"

	"millrace/streams/internal/state"
)

// A Table holds the latest value of each key. The zero Table belongs to no application.
type Table[K, V any] struct {
	changes Stream[K, V] // With deletions.
	store   *store
}

// TableFrom returns the table of an existing topic, in which each record replaces its key's value, in offset
// order, and a null value deletes it. The step is named after the topic, so an application has one for each.
func TableFrom[K, V any](app *App, topic string, key Codec[K], value Codec[V], options ...SourceOption[K, V]) Table[K, V] {
	in := source[K, V]{step: "TableFrom(" + topic + ")", key: key, value: value, deletes: true}.declare(app, topic, options)
	return newTable(in, topic, value, func(t *tableWriter[K, V], r record[K, V]) error {
		if r.noValue {
			return t.delete(r)
		}
		return t.put(r)
	})
}

// To writes every update to an existing topic, and a null value for every deletion.
func (t Table[K, V]) To(topic string) { t.changes.To(topic) }

// Updates returns the stream of new values, one for every record that set one. It leaves out deletions.
func (t Table[K, V]) Updates() Stream[K, V] {
	out := newStream(t.changes.flow, t.changes.key, t.changes.value)
	t.changes.read(func(w *wiring) handler[K, V] {
		forward := out.node.open(w)
		return func(r record[K, V]) {
			if !r.noValue {
				forward(r)
			}
		}
	})
	return out
}

// Get returns a key's committed value, and whether it has one. Any goroutine may call it while the
// application runs. It fails with [ErrElsewhere] or [ErrNotReady] if this instance cannot answer.
//
// Unless the table follows a [Rekey], a producer chose the key's partition by a rule of its own. Get then looks
// in all that this instance holds, and can tell that a key has no value only if it holds every one.
func (t Table[K, V]) Get(key K) (value V, found bool, err error) {
	if t.changes.key == nil {
		return value, false, ErrNotReady
	}
	encoded, err := encode(t.changes.key, "key", nil, key)
	if err != nil {
		return value, false, err
	}
	var data []byte
	err = t.store.search(partitionKey(t.changes.key, encoded), func(b state.Backend) (_ bool, err error) {
		data, found, err = b.Get([]byte{}, encoded)
		return found, err
	})
	if err != nil || !found {
		return value, false, err
	}
	if _, data, err = splitRow(data); err == nil {
		value, err = decode(t.changes.value, "state", data)
	}
	return value, err == nil, err
}

// newTable declares a step that applies each record of s to a table.
func newTable[K, V, A any](s Stream[K, V], name string, codec Codec[A], apply func(*tableWriter[K, A], record[K, V]) error) Table[K, A] {
	st := newStep(s.flow, name)
	s = keyed(st, s, "")
	table := Table[K, A]{changes: newStream(st.results(), s.key, codec), store: st.newStore("")}
	aligned(st, s).read(func(w *wiring) handler[K, V] {
		t := &tableWriter[K, A]{tableReader: table.reader(w), forward: table.changes.node.open(w)}
		return func(r record[K, V]) {
			var err error
			if t.key, err = stateKey(s.key, t.key, r); err == nil {
				err = apply(t, r)
			}
			if err != nil {
				w.Fail(name, err)
			}
		}
	})
	return table
}

// A tableReader looks up keys in a task's partition of a table.
type tableReader[V any] struct {
	wiring *wiring
	name   string
	store  taskStore
	codec  Codec[V]
	key    []byte // That of the record in process.
	time   int64  // The event time of what get last found, or zero.
}

func (t Table[K, V]) reader(w *wiring) tableReader[V] {
	return tableReader[V]{wiring: w, name: t.store.Name, store: t.store.open(w), codec: t.changes.value}
}

// get returns the value of t.key. A store that fails also halts the task, for which no record is to blame.
func (t *tableReader[V]) get() (value V, found bool, err error) {
	data, found, err := t.store.Get(t.key)
	if t.time = 0; found {
		t.time, data, err = splitRow(data)
	}
	if err != nil {
		t.wiring.Halt(fmt.Errorf("step %s: %w", t.name, err))
	}
	if err != nil || !found {
		return value, false, err
	}
	value, err = decode(t.codec, "state", data)
	return value, true, err
}

// A tableWriter changes the value of its key, and passes the change on.
type tableWriter[K, V any] struct {
	tableReader[V]
	forward handler[K, V]
	value   []byte
}

// fold is put for a result that follows from get. As in Kafka Streams, its key's time never goes back.
func (t *tableWriter[K, V]) fold(r record[K, V]) error {
	r.time = max(r.time, t.time)
	return t.put(r)
}

func (t *tableWriter[K, V]) put(r record[K, V]) (err error) {
	if t.value, err = encode(t.codec, "state", appendRowHead(t.value[:0], r.time), r.value); err != nil {
		return err
	}
	if err := t.store.fits(t.key, t.value); err != nil {
		return err
	}
	t.store.Put(t.key, t.value)
	t.forward(r)
	return nil
}

func (t *tableWriter[K, V]) delete(r record[K, V]) error {
	if err := t.store.fits(t.key, nil); err != nil {
		return err
	}
	t.store.Delete(t.key)
	t.forward(r)
	return nil
}
