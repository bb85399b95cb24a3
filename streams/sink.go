package streams

import "millrace/streams/internal/task"

// To writes the records to an existing topic, stamped with their event times.
// Those without a key stay in order with the others from their partition.
func (s Stream[K, V]) To(topic string) {
	app, step := s.owner(), "To("+topic+")"
	app.checkName(step, topic)
	app.topology.sinks = append(app.topology.sinks, topic)
	s.write(sink[K, V]{step: step, key: s.key, value: s.value}, topic)
}

// A sink encodes records for a topic. Each task has a copy.
type sink[K, V any] struct {
	step     string
	key      Codec[K]
	value    Codec[V]
	needsKey bool

	output           *task.Output
	keyBuf, valueBuf []byte
}

func (s Stream[K, V]) write(to sink[K, V], topic string) {
	s.read(func(w *wiring) handler[K, V] {
		own := to
		own.output = w.Output(topic)
		return func(r record[K, V]) {
			if err := own.emit(r); err != nil {
				w.Fail(own.step, err)
			}
		}
	})
}

func (s *sink[K, V]) emit(r record[K, V]) (err error) {
	m := task.Message{Time: r.time, Headers: r.headers}
	if !r.noKey {
		if s.keyBuf, err = encode(s.key, "key", s.keyBuf[:0], r.key); err != nil {
			return err
		}
		m.Key, m.PartitionKey = s.keyBuf, partitionKey(s.key, s.keyBuf)
	} else if s.needsKey {
		return errNoKey
	}
	if !r.noValue {
		if s.valueBuf, err = encode(s.value, "value", s.valueBuf[:0], r.value); err != nil {
			return err
		}
		m.Value = s.valueBuf
	}
	return s.output.Emit(m)
}
