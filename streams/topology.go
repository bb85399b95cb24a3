package streams

import (
	"maps"
	"slices"

	"millrace/streams/internal/task"
)

// A topology is the topics and stores that an application's steps have declared.
type topology struct {
	inputs []*input
	stores []*store
	sinks  []string
	merges [][]*input
	// internal holds the names of changelogs and repartition topics, and steps those of steps.
	internal, steps []string
}

// A stage is a set of steps that must run in one task. A step that keeps state unites the stages
// of its inputs, and the root of each union is a stage of the plan.
type stage struct{ parent *stage }

func (s *stage) root() *stage {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

func (s *stage) unite(other *stage) {
	if a, b := s.root(), other.root(); a != b {
		b.parent = a
	}
}

// An input is a topic, and the sources that read it.
type input struct {
	task.Input
	stage   *stage
	sources []func(*wiring) task.Source
	joined  bool // It feeds a table that a stream looks up.
}

// input returns the one input for a source topic, since a group gives each partition to only one task.
func (t *topology) input(topic string) *input {
	for _, in := range t.inputs {
		if in.Topic == topic && !in.Internal {
			return in
		}
	}
	in := &input{Input: task.Input{Topic: topic}, stage: new(stage)}
	t.inputs = append(t.inputs, in)
	return in
}

// internalTopic names a changelog or a repartition topic.
func (a *App) internalTopic(name, kind string) string {
	topic := a.config.ID + "-" + name + "-" + kind
	switch {
	case len(topic) > maxTopicLength:
		a.mistake("topic %s would be longer than %d characters; shorten the ID or the step's name", topic, maxTopicLength)
	case slices.Contains(a.topology.internal, topic):
		a.mistake("two steps would share topic %s; rename one", topic)
	}
	a.topology.internal = append(a.topology.internal, topic)
	return topic
}

// plan cuts the topology into stages, and notes the mistakes that only the whole reveals.
func (a *App) plan() *task.Plan {
	plan := &task.Plan{
		Sinks:       slices.Clone(a.topology.sinks),
		DeadLetters: a.config.DeadLetters,
		Report:      func(bad task.BadRecord) error { return (*RecordError)(&bad) },
	}
	if plan.DeadLetters != "" {
		plan.Sinks = append(plan.Sinks, plan.DeadLetters)
	}
	slices.Sort(plan.Sinks)
	plan.Sinks = slices.Compact(plan.Sinks)

	a.topology.uniteMerges()
	planned := map[*stage]bool{}
	for _, in := range a.topology.inputs {
		if root := in.stage.root(); !planned[root] {
			planned[root] = true
			plan.Stages = append(plan.Stages, a.topology.planStage(root))
		}
	}
	a.checkTopics(plan)
	return plan
}

// uniteMerges has one task read merged topics, in order of event time, where that asks nothing of their
// partition counts. A stage with state would, so it stays apart and runs its own copy of what follows the merge.
func (t *topology) uniteMerges() {
	for _, inputs := range t.merges {
		stateless := slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool {
			return slices.ContainsFunc(t.stores, func(s *store) bool { return s.step.runsIn(in.stage.root()) })
		})
		for _, in := range stateless {
			in.stage.unite(stateless[0].stage)
		}
	}
}

func (a *App) checkTopics(plan *task.Plan) {
	if len(plan.Stages) == 0 {
		a.mistake("the application reads nothing; start with From or TableFrom")
	}
	if slices.Contains(plan.Sources(), plan.DeadLetters) && plan.DeadLetters != "" {
		a.mistake("topic %s is both Config.DeadLetters and a source, so a bad record could circle forever; "+
			"read it in another application", plan.DeadLetters)
	}
	for _, topic := range slices.Concat(plan.Sources(), plan.Sinks) {
		if slices.Contains(a.topology.internal, topic) {
			a.mistake("topic %s belongs to a step, and cannot be a source or a sink too", topic)
		}
	}
}

func (t *topology) planStage(root *stage) *task.Stage {
	planned := new(task.Stage)
	for _, s := range t.stores {
		if s.step.runsIn(root) {
			planned.Stores = append(planned.Stores, s.Store)
		}
	}
	inputs := t.inputsOf(root)
	for _, in := range inputs {
		planned.Inputs = append(planned.Inputs, in.Input)
	}
	planned.Open = func(t *task.Task) [][]task.Source {
		w := &wiring{Task: t, built: map[*byte]any{}}
		sources := make([][]task.Source, len(inputs))
		for i, in := range inputs {
			for _, open := range in.sources {
				sources[i] = append(sources[i], open(w))
			}
		}
		return sources
	}
	return planned
}

// inputsOf returns copies of a stage's inputs. Those that feed a joined table come first,
// so that a record finds an update with the same event time.
func (t *topology) inputsOf(root *stage) []input {
	var tables, others []input
	for _, in := range t.inputs {
		switch {
		case in.stage.root() != root:
		case in.joined:
			tables = append(tables, *in)
		default:
			others = append(others, *in)
		}
	}
	return append(tables, others...)
}

// origins returns the user's topics from which the records of inputs derive.
func origins(inputs []*input) []string {
	topics := map[string]bool{}
	for _, in := range inputs {
		if !in.Internal {
			topics[in.Topic] = true
		}
		for _, topic := range in.Origins {
			topics[topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}
