package streams

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/task"
)

// A record is what passes from step to step, within a task.
type record[K, V any] struct {
	key   K
	value V
	meta
}

type meta struct {
	time    int64 // Event time, in Unix milliseconds; never negative.
	headers []kgo.RecordHeader
	// noKey and noValue mark nulls. Among a table's updates, noValue is a deletion.
	noKey, noValue bool
}

// withValue returns the result that r causes.
func withValue[K, V, W any](r record[K, V], value W) record[K, W] {
	r.noValue = false
	return record[K, W]{r.key, value, r.meta}
}

// A handler is a step, built for one task. It reports a bad record to the task,
// and not to its caller, so that other branches go on.
type handler[K, V any] func(record[K, V])

// A wiring builds the steps of one task. Handlers keep it to reach the task.
type wiring struct {
	*task.Task
	built map[*byte]any // Only for perTask.
}

// perTask returns a function that calls build once for each task, however many paths lead to it.
func perTask[T any](build func(*wiring) T) func(*wiring) T {
	id := new(byte)
	return func(w *wiring) T {
		built, ok := w.built[id].(T)
		if !ok {
			built = build(w)
			w.built[id] = built
		}
		return built
	}
}

// A node is the output of a step.
type node[K, V any] struct {
	readers []func(*wiring) handler[K, V]
	// open returns the handler that passes a record to every reader.
	open func(*wiring) handler[K, V]
}

func newNode[K, V any]() *node[K, V] {
	n := new(node[K, V])
	n.open = perTask(n.fanOut)
	return n
}

func (n *node[K, V]) fanOut(w *wiring) handler[K, V] {
	handlers := make([]handler[K, V], len(n.readers))
	for i, build := range n.readers {
		handlers[i] = build(w)
	}
	if len(handlers) == 1 {
		return handlers[0]
	}
	return func(r record[K, V]) {
		for _, handle := range handlers {
			handle(r)
		}
	}
}
