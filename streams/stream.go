package streams

import "slices"

// A Stream is a sequence of records with keys K and values V. Any number of steps may read it.
// The zero Stream belongs to no application, and steps added to it never run.
type Stream[K, V any] struct {
	flow
	node  *node[K, V]
	key   Codec[K]
	value Codec[V]
}

// A flow is where a stream runs, whatever its types.
type flow struct {
	app    *App
	inputs []*input // The topics that feed it directly.
	// rekeyed says that records may not be in their keys' partitions.
	rekeyed bool
	placement
}

// owner returns the stream's application. That of a zero Stream only swallows what is declared.
func (f flow) owner() *App {
	if f.app == nil {
		return new(App)
	}
	return f.app
}

// meet returns the flow of a step that reads both f and other.
func (f flow) meet(call string, other flow) flow {
	if f.app != other.app {
		for _, app := range []*App{f.owner(), other.owner()} {
			app.mistake("%s was given a stream or a table that is zero or belongs to another App", call)
		}
		return f
	}
	f.rekeyed, f.placement = f.rekeyed || other.rekeyed, f.and(other.placement)
	for _, in := range other.inputs {
		if !slices.Contains(f.inputs, in) {
			f.inputs = append(slices.Clip(f.inputs), in)
		}
	}
	return f
}

// newStream returns a stream that a step feeds through node.open.
func newStream[K, V any](f flow, key Codec[K], value Codec[V]) Stream[K, V] {
	n := newNode[K, V]()
	n.markNulls(value)
	return Stream[K, V]{flow: f, node: n, key: key, value: value}
}

// read adds a step that reads s. build is called once for each task.
func (s Stream[K, V]) read(build func(*wiring) handler[K, V]) {
	switch {
	case s.node == nil:
	case s.owner().started.Load():
		s.app.config.withDefaults().Logger.Error("streams: a step was added after Run, and will never run")
	default:
		s.node.readers = append(s.node.readers, build)
	}
}

// Map replaces each record's value. With a [Nullable] codec, nil makes it null.
func Map[K, V, W any](s Stream[K, V], codec Codec[W], f func(K, V) (W, error)) Stream[K, W] {
	s.owner().need("Map", codec != nil && f != nil)
	out := newStream(s.flow, s.key, codec)
	s.read(func(w *wiring) handler[K, V] {
		forward := out.node.open(w)
		return func(r record[K, V]) {
			value, err := call2(f, r.key, r.value)
			if err != nil {
				w.Fail("Map", err)
				return
			}
			forward(withValue(r, value))
		}
	})
	return out
}

// FlatMap replaces each record with one for each value that f returns, under the same key.
func FlatMap[K, V, W any](s Stream[K, V], codec Codec[W], f func(K, V) ([]W, error)) Stream[K, W] {
	s.owner().need("FlatMap", codec != nil && f != nil)
	out := newStream(s.flow, s.key, codec)
	s.read(func(w *wiring) handler[K, V] {
		forward := out.node.open(w)
		return func(r record[K, V]) {
			values, err := call2(f, r.key, r.value)
			if err != nil {
				w.Fail("FlatMap", err)
				return
			}
			for _, value := range values {
				forward(withValue(r, value))
			}
		}
	})
	return out
}

// Rekey replaces each record's key. The next step that keeps state first sends the records through its
// repartition topic, so that equal keys meet. Records from different partitions arrive there in no fixed order.
func Rekey[K, V, K2 any](s Stream[K, V], codec Codec[K2], f func(K, V) (K2, error)) Stream[K2, V] {
	s.owner().need("Rekey", codec != nil && f != nil)
	out := newStream(s.flow, codec, s.value)
	out.rekeyed = true
	s.read(func(w *wiring) handler[K, V] {
		forward := out.node.open(w)
		return func(r record[K, V]) {
			key, err := call2(f, r.key, r.value)
			if err != nil {
				w.Fail("Rekey", err)
				return
			}
			r.noKey = false
			forward(record[K2, V]{key, r.value, r.meta})
		}
	})
	return out
}

// Filter keeps the records for which keep is true.
func (s Stream[K, V]) Filter(keep func(K, V) bool) Stream[K, V] {
	yes, _ := s.split("Filter", keep)
	return yes
}

// Branch sends each record to one of two streams.
func (s Stream[K, V]) Branch(test func(K, V) bool) (yes, no Stream[K, V]) {
	return s.split("Branch", test)
}

func (s Stream[K, V]) split(call string, test func(K, V) bool) (yes, no Stream[K, V]) {
	s.owner().need(call, test != nil)
	yes, no = newStream(s.flow, s.key, s.value), newStream(s.flow, s.key, s.value)
	s.read(func(w *wiring) handler[K, V] {
		toYes, toNo := yes.node.open(w), no.node.open(w)
		return func(r record[K, V]) {
			switch ok, err := ask(test, r.key, r.value); {
			case err != nil:
				w.Fail(call, err)
			case ok:
				toYes(r)
			default:
				toNo(r)
			}
		}
	})
	return yes, no
}

// Merge returns the records of s and the others, with the codecs of s. Each stream keeps its order.
// Among the records waiting the earliest goes first, unless the streams' topics feed separate state.
// If any of the streams was rekeyed, the result counts as rekeyed.
func (s Stream[K, V]) Merge(others ...Stream[K, V]) Stream[K, V] {
	out := newStream(s.flow, s.key, s.value)
	s.read(out.node.open)
	for _, other := range others {
		out.flow = out.meet("Merge", recoded(other.flow, other.key, s.key))
		other.read(out.node.open)
	}
	app := s.owner()
	app.topology.merges = append(app.topology.merges, out.inputs)
	return out
}
