package streams

// Count returns the number of records of each key, encoded as [Int64].
func (s Stream[K, V]) Count(name string) Table[K, int64] {
	return Aggregate(s, name, Int64(), func(_ K, _ V, n int64) (int64, error) { return n + 1, nil })
}

// Reduce folds the values of each key with f, which is given the result so far and then the new value.
// A key's first value is its first result.
func (s Stream[K, V]) Reduce(name string, f func(V, V) (V, error)) Table[K, V] {
	s.owner().need("Reduce "+name, f != nil)
	return newTable(s, name, s.value, func(t *tableWriter[K, V], r record[K, V]) error {
		result, found, err := t.get()
		switch {
		case err != nil:
			return err
		case !found:
			result = r.value
		default:
			if result, err = call2(f, result, r.value); err != nil {
				return err
			}
		}
		return t.fold(withValue(r, result))
	})
}

// Aggregate folds the values of each key into an A, starting from its zero value.
// add is given a copy of the result so far, which it may modify and return.
// As with Count and Reduce, a result has the latest event time of its key's records so far.
func Aggregate[K, V, A any](s Stream[K, V], name string, codec Codec[A], add func(K, V, A) (A, error)) Table[K, A] {
	s.owner().need("Aggregate "+name, codec != nil && add != nil)
	return newTable(s, name, codec, func(t *tableWriter[K, A], r record[K, V]) error {
		result, _, err := t.get()
		if err != nil {
			return err
		}
		if result, err = call3(add, r.key, r.value, result); err != nil {
			return err
		}
		return t.fold(withValue(r, result))
	})
}
