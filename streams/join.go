package streams

import (
	"errors"
	"time"

	"millrace/streams/internal/window"
)

// A JoinWindow says how far apart in event time two records may be and still join. Make one with [Within].
// Its durations must be whole milliseconds, and not both zero.
type JoinWindow struct {
	within, grace time.Duration
}

// Within joins records whose event times differ by d or less.
func Within(d time.Duration) JoinWindow { return JoinWindow{within: d} }

// Grace keeps records for d longer, for partners that come out of order. The default is none.
func (w JoinWindow) Grace(d time.Duration) JoinWindow {
	w.grace = d
	return w
}

func (w JoinWindow) check() error {
	if w == (JoinWindow{}) {
		return errors.New("a join within no time and without grace would keep no record; lengthen either")
	}
	return checkDurations(w.within, w.grace)
}

// Join makes a result for each pair of records, one from each stream, with equal keys and event times within
// the window. It comes out when the second of them arrives, with its headers and the later event time.
//
// Stream time is the latest event time that the join has seen in the partition, on either side. A record that
// is behind it by less than the window plus its grace finds all of its partners so far. [Stats].Late counts
// any other, which still joins those that are kept: each side keeps a record until its own latest is twice
// the window, plus the grace, ahead.
//
// The streams' topics must have the same number of partitions, and encode keys alike, unless a stream was
// rekeyed. That goes through ID-NAME-left-repartition or ID-NAME-right-repartition.
func Join[K, L, R, O any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, codec Codec[O], join func(K, L, R) (O, error)) Stream[K, O] {
	left.owner().need("Join "+name, codec != nil && join != nil)
	return newJoin(left, right, name, within, codec, joiner[K, L, R, O]{pair: join})
}

// LeftJoin is like [Join], but also calls join with nil for each left record that finds no partner. That result
// has the record's own event time and headers, and comes out when stream time passes the end of its window and grace.
//
// As in Kafka Streams, a left record does not wait if stream time is past the end of its window when it
// arrives. If a partner then comes within the grace, it makes a second result.
func LeftJoin[K, L, R, O any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, codec Codec[O], join func(K, L, *R) (O, error)) Stream[K, O] {
	left.owner().need("LeftJoin "+name, codec != nil && join != nil)
	return newJoin(left, right, name, within, codec, joiner[K, L, R, O]{
		pair:  func(key K, l L, r R) (O, error) { return join(key, l, &r) },
		alone: func(key K, l L) (O, error) { return join(key, l, nil) },
	})
}

// A joiner holds the user's function, unguarded. An inner join has no alone.
type joiner[K, L, R, O any] struct {
	pair  func(K, L, R) (O, error)
	alone func(K, L) (O, error)
}

func newJoin[K, L, R, O any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, codec Codec[O], f joiner[K, L, R, O]) Stream[K, O] {
	st := newStep(left.flow, name)
	if err := within.check(); err != nil {
		st.owner().mistake("step %s: %w", name, err)
	}
	// The sides meet only under one encoding of keys, and a stream that stays in place has settled it.
	outKey, key := left.key, left.key
	if left.rekeyed && !right.rekeyed {
		key = right.key
	}
	right.flow, left.flow = recoded(right.flow, right.key, key), recoded(left.flow, left.key, key)
	left.key, right.key = key, key
	left, right = keyed(st, left, "-left"), keyed(st, right, "-right")

	store, out := st.newStore(""), newStream(recoded(st.results(), key, outKey), outKey, codec)
	spec := window.JoinSpec{Within: within.within.Milliseconds(), Grace: within.grace.Milliseconds(), Outer: f.alone != nil}
	open := perTask(func(w *wiring) *joinStep[K, L, R, O] {
		s := &joinStep[K, L, R, O]{
			timedStep: newTimedStep(w, store), joiner: f,
			keyCodec: key, left: left.value, right: right.value, forward: out.node.open(w),
		}
		s.open(spec)
		return s
	})
	aligned(st, left).read(func(w *wiring) handler[K, L] { return open(w).fromLeft })
	aligned(st, right).read(func(w *wiring) handler[K, R] { return open(w).fromRight })
	return out
}
