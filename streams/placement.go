package streams

import (
	"fmt"
	"reflect"

	"millrace/streams/internal/task"
)

// A placement says who chose the partitions of a stream's records. After a merge it may be both.
type placement struct {
	hashed  bool // A repartition topic, as Java's producer would for the stream's encoding of keys.
	foreign bool // Some producer, by a rule that is not known.
}

func (p placement) and(other placement) placement {
	return placement{p.hashed || other.hashed, p.foreign || other.foreign}
}

// recoded returns the flow of records that were placed under one codec of keys, and go on under another.
func recoded[K any](f flow, from, to Codec[K]) flow {
	if !reflect.DeepEqual(from, to) {
		f.placement = placement{foreign: true}
	}
	return f
}

// results returns the flow of what the step makes of its aligned streams.
func (st *step) results() flow {
	f := st.flow
	f.foreign = !f.hashed
	return f
}

// aligned returns the records of s that are where the step's repartitioned records would look for them.
// Any other would miss its partners in silence, so it is bad. It comes after every keyed and require.
// Topics that meet only each other may be placed by any rule, and are not checked.
func aligned[K, V any](st *step, s Stream[K, V]) Stream[K, V] {
	if !st.hashed || !s.foreign {
		return s
	}
	out := newStream(s.flow, s.key, s.value)
	s.read(func(w *wiring) handler[K, V] {
		forward, partitions := out.node.open(w), w.Partitions(st.inputs[0].Topic)
		var key []byte
		return func(r record[K, V]) {
			var err error
			if key, err = stateKey(s.key, key, r); err != nil {
				w.Fail(st.name, err)
			} else if home := task.Partition(partitionKey(s.key, key), partitions); home != w.Partition() {
				w.Fail(st.name, misplaced(home))
			} else {
				forward(r)
			}
		}
	})
	return out
}

func misplaced(home int32) error {
	return fmt.Errorf("a rekeyed stream would look for its key in partition %d: produce the topic with Java's partitioner "+
		"(in librdkafka and kcat, partitioner=murmur2_random), or Rekey a stream to its own key, "+
		"or copy a table's topic to another with From and To", home)
}
