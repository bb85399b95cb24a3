package streams

// JoinTable joins each record with the table's value for its key, and drops those for which it has none.
//
// Only the stream's records make results. They find the table as it is when their turn comes: waiting records
// and updates are taken in order of event time, the update first in a tie. An update that is still on its way,
// as through a repartition topic, is not waited for.
//
// The stream's topic and the table's must have the same number of partitions, and encode keys alike,
// unless the stream was rekeyed.
func JoinTable[K, V, T, R any](s Stream[K, V], table Table[K, T], name string, codec Codec[R], join func(K, V, T) (R, error)) Stream[K, R] {
	s.owner().need("JoinTable "+name, codec != nil && join != nil)
	return joinTable(s, table, name, codec, func(r record[K, V], value T, found bool) (result R, ok bool, err error) {
		if found {
			result, err = call3(join, r.key, r.value, value)
		}
		return result, found, err
	})
}

// LeftJoinTable is like [JoinTable], but calls join with nil for a key that the table lacks.
func LeftJoinTable[K, V, T, R any](s Stream[K, V], table Table[K, T], name string, codec Codec[R], join func(K, V, *T) (R, error)) Stream[K, R] {
	s.owner().need("LeftJoinTable "+name, codec != nil && join != nil)
	return joinTable(s, table, name, codec, func(r record[K, V], value T, found bool) (R, bool, error) {
		var match *T
		if found {
			match = new(value)
		}
		result, err := call3(join, r.key, r.value, match)
		return result, true, err
	})
}

// A tableJoiner returns the result of a lookup, and whether there is one.
type tableJoiner[K, V, T, R any] func(r record[K, V], value T, found bool) (R, bool, error)

func joinTable[K, V, T, R any](s Stream[K, V], table Table[K, T], name string, codec Codec[R], join tableJoiner[K, V, T, R]) Stream[K, R] {
	st := newStep(s.flow, name)
	outKey := s.key
	// Only the table's own encoding of a key finds its partition and its entry.
	s.flow, s.key = recoded(s.flow, s.key, table.changes.key), table.changes.key
	s = keyed(st, s, "")
	st.require(table.changes.flow)
	for _, in := range table.changes.inputs {
		in.joined = true
	}
	aligned(st, table.changes)

	out := newStream(recoded(st.results(), s.key, outKey), outKey, codec)
	aligned(st, s).read(func(w *wiring) handler[K, V] {
		t, forward := table.reader(w), out.node.open(w)
		lookUp := func(r record[K, V]) (result R, ok bool, err error) {
			if t.key, err = stateKey(s.key, t.key, r); err != nil {
				return result, false, err
			}
			value, found, err := t.get()
			if err != nil {
				return result, false, err
			}
			return join(r, value, found)
		}
		return func(r record[K, V]) {
			if result, ok, err := lookUp(r); err != nil {
				w.Fail(name, err)
			} else if ok {
				forward(withValue(r, result))
			}
		}
	})
	return out
}
