package streams

import "errors"

// Nullable returns the codec in which a nil pointer is a record's null value, and any other is encoded by codec.
// With it [From] reads tombstones, and [Map], [FlatMap] and the joins make them.
// A nil key, or a nil result of an aggregate, makes a bad record.
func Nullable[T any](codec Codec[T]) Codec[*T] {
	if codec == nil {
		return nil // The step that is given it reports the mistake.
	}
	return nullableCodec[T]{codec}
}

type nullableCodec[T any] struct{ inner Codec[T] }

func (nullableCodec[T]) isNull(v *T) bool { return v == nil }

func (c nullableCodec[T]) Append(dst []byte, v *T) ([]byte, error) {
	if v == nil {
		return dst, errors.New("only a record's value can be null")
	}
	return c.inner.Append(dst, *v)
}

func (c nullableCodec[T]) Decode(data []byte) (*T, error) {
	if data == nil {
		return nil, nil
	}
	v, err := c.inner.Decode(data)
	return &v, err
}

// markNulls makes the values that codec takes for nulls into nulls, as they leave the node.
func (n *node[K, V]) markNulls(codec Codec[V]) {
	nullable, ok := codec.(interface{ isNull(V) bool })
	if !ok {
		return
	}
	open := n.open
	n.open = func(w *wiring) handler[K, V] {
		forward := open(w)
		return func(r record[K, V]) {
			r.noValue = r.noValue || nullable.isNull(r.value)
			forward(r)
		}
	}
}
