package streams

import (
	"slices"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

// A step is a named step that keeps state. To declare one, call newStep, then keyed for each stream that it
// reads, then newStore; make its output with newStream(step.results(), ...), and read the keyed streams, aligned.
type step struct {
	flow // Where its results run, once keyed has been called.
	name string
}

// newStep claims a name in the application of the step's first stream.
func newStep(first flow, name string) *step {
	app := first.owner()
	app.checkName("a step's name", name)
	if slices.Contains(app.topology.steps, name) {
		app.mistake("two steps are named %q; rename one (TableFrom is named after its topic, so call it once and share the table)", name)
	}
	app.topology.steps = append(app.topology.steps, name)
	return &step{flow: flow{app: first.app}, name: name}
}

// keyed returns s as an input of the step: in its stage, and partitioned by key. A rekeyed stream goes through
// the topic ID-NAME-repartition, where suffix follows NAME to tell the sides of a join apart.
func keyed[K, V any](st *step, s Stream[K, V], suffix string) Stream[K, V] {
	if s.rekeyed && s.app == st.app {
		app := st.owner()
		topic := app.internalTopic(st.name+suffix, "repartition")
		s.write(sink[K, V]{step: st.name, key: s.key, value: s.value, needsKey: true}, topic)

		in := &input{Input: task.Input{Topic: topic, Internal: true, Origins: origins(s.inputs)}, stage: new(stage)}
		app.topology.inputs = append(app.topology.inputs, in)
		s = source[K, V]{step: st.name, key: s.key, value: s.value}.stream(app, in)
	}
	st.require(s.flow)
	return s
}

// require puts the step in one stage with all that feeds f.
func (st *step) require(f flow) {
	st.flow = st.meet(st.name, f)
	for _, in := range st.inputs {
		in.stage.unite(st.inputs[0].stage)
	}
}

func (st *step) runsIn(root *stage) bool {
	return len(st.inputs) > 0 && st.inputs[0].stage.root() == root
}

// stateKey encodes r's key over buf, and fails if there is none.
func stateKey[K, V any](c Codec[K], buf []byte, r record[K, V]) ([]byte, error) {
	if r.noKey {
		return buf, errNoKey
	}
	return encode(c, "key", buf[:0], r.key)
}

// A store is the declaration of a step's state.
type store struct {
	task.Store
	step *step
}

// newStore declares state with the changelog ID-NAME-changelog, where suffix follows NAME.
func (st *step) newStore(suffix string) *store {
	app, name := st.owner(), st.name+suffix
	s := &store{Store: task.Store{Name: name, Changelog: app.internalTopic(name, "changelog")}, step: st}
	app.topology.stores = append(app.topology.stores, s)
	return s
}

// A taskStore is a task's partition of a store. An error from Get or Scan is for Task.Halt.
type taskStore struct {
	*state.Store
	changelog *task.Output
}

func (s *store) open(w *wiring) taskStore {
	return taskStore{w.Store(s.Name), w.Output(s.Changelog)}
}

// fits must pass before Put. Its error, that the changelog would refuse the entry, is for Task.Fail.
func (s taskStore) fits(key, value []byte) error { return s.changelog.Fits(key, value, nil) }
