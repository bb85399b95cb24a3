// Package task runs one stage of a topology for one partition, with no network and no clock.
//
// A host (the group member or the test driver) feeds a Task with Add, and calls Process. To commit, it
// calls Flush, writes the stores' changes and Offsets, and then calls TakeCounts. To abort, or after any
// error, it drops the Task and makes another, since steps cache what they have stored.
//
// The steps, which package streams builds, call back with Store, Emit, Fail, Release, Late and Halt.
// One goroutine at a time may use a Task. Read plan.go first.
package task

import (
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/state"
)

// Env is what a host gives a task.
type Env struct {
	// Topics describes every topic of the plan: inputs, sinks and changelogs.
	Topics map[string]Topic
	// Stores holds this partition of each of the stage's stores, by name, already restored.
	Stores map[string]*state.Store
	// Emit takes over a record whose Topic and Partition are set.
	Emit func(*kgo.Record)
	// Logger may be nil.
	Logger *slog.Logger
}

// A Topic is what a task must know to write to one.
type Topic struct {
	Partitions int32
	// MaxBytes bounds a batch of one uncompressed record: the lower of the topic's max.message.bytes
	// and the producer's limit. Zero is no bound.
	MaxBytes  int
	Compacted bool
	Times     *TimeLimit // Nil admits any.
}

// A Source decodes the records of an input, and passes them to the steps that read it.
type Source interface {
	// Load decodes r, keeps the outcome for Run, and returns its event time in Unix milliseconds.
	// That is negative for a bad record, which therefore waits for no other.
	Load(r *kgo.Record) int64
	// Run processes the record last loaded.
	Run()
}

// A Task is one stage for one partition.
type Task struct {
	plan      *Plan
	partition int32
	env       Env
	inputs    []*queue
	flushes   []func()
	backlog   []func() (more bool)
	counts    Counts
	late      int64 // Unlike counts, never reset.
	arena     arena
	sampling  bool // See compareRules.

	current *kgo.Record // The input record in process, or the last one.
	failure failure     // The first failure of current, or of the result being released.
	err     error       // What stopped the task.
}

// New builds the steps of one of plan's stages for a partition.
func New(plan *Plan, stage *Stage, partition int32, env Env) *Task {
	if env.Logger == nil {
		env.Logger = slog.New(slog.DiscardHandler)
	}
	t := &Task{plan: plan, partition: partition, env: env}
	// A backlog may be left from before a restart, and the record that caused it is then unknown.
	t.current = &kgo.Record{Topic: stage.Inputs[0].Topic, Offset: -1}
	for i, sources := range stage.Open(t) {
		if in := stage.Inputs[i]; partition < env.Topics[in.Topic].Partitions {
			t.inputs = append(t.inputs, &queue{Input: in, sources: sources, behind: true})
		}
	}
	t.sampling = len(stage.Stores) > 0 && len(t.inputs) > 1 && t.Partitions(t.inputs[0].Topic) > 1
	return t
}

// Add queues a record of one of the task's inputs, in offset order. A control record only moves the offset.
func (t *Task) Add(r *kgo.Record) {
	q := t.input(r.Topic)
	t.compareRules(q, r)
	q.push(r)
}

// SetBehind says whether an input has committed records that have not been added yet. While such an
// input is empty the task waits, since its next record may be the earliest. Every input starts behind.
func (t *Task) SetBehind(topic string, behind bool) { t.input(topic).behind = behind }

// QueuedBytes is about how much memory an input's unprocessed records hold; zero if there are none.
func (t *Task) QueuedBytes(topic string) int { return t.input(topic).bytes }

func (t *Task) input(topic string) *queue {
	for _, q := range t.inputs {
		if q.Topic == topic {
			return q
		}
	}
	panic("task: " + topic + " is not an input")
}

// Process runs up to limit queued records, earliest first, and returns how many. A share of a backlog counts
// as one, and there may be some before any input. Fewer than limit means that it needs more input.
// After an error, nothing since the last commit may be committed.
func (t *Task) Process(limit int) (int, error) {
	n := 0
	for ; n < limit && t.err == nil; n++ {
		if len(t.backlog) > 0 {
			t.resume()
			continue
		}
		q := t.earliest()
		if q == nil {
			break
		}
		t.run(q)
	}
	return n, t.err
}

// earliest returns the input whose record is next, or nil if there is none or it is not yet known.
func (t *Task) earliest() *queue {
	var first *queue
	for _, q := range t.inputs {
		switch {
		case q.load():
			if first == nil || q.headTime < first.headTime {
				first = q
			}
		case q.behind:
			return nil
		}
	}
	return first
}

func (t *Task) run(q *queue) {
	t.current = q.pop()
	for _, s := range q.sources {
		s.Run()
	}
	if t.failure.err != nil {
		t.reject(t.current)
	}
	if !q.Internal {
		t.counts.Processed++
	}
}

// Defer has Process call resume until it returns false, before it takes another record. A step calls it for
// work too large for one transaction: the host may commit between calls, so what remains must be in a store.
// resume forwards only inside Release.
func (t *Task) Defer(resume func() (more bool)) { t.backlog = append(t.backlog, resume) }

// resume serves the latest backlog first. It is downstream of those before, which would otherwise add to it.
func (t *Task) resume() {
	last := len(t.backlog) - 1
	if !t.backlog[last]() {
		t.backlog = slices.Delete(t.backlog, last, last+1)
	}
}

// Flush has the steps put what they cache into their stores. It comes before the stores' changes are read.
func (t *Task) Flush() error {
	for _, flush := range t.flushes {
		flush()
	}
	return t.err
}

// Offsets yields the offset to resume from, for each input that has moved since the task was made.
func (t *Task) Offsets(yield func(topic string, next int64) bool) {
	for _, q := range t.inputs {
		if q.next > 0 && !yield(q.Topic, q.next) {
			return
		}
	}
}

// TakeCounts returns the counts since it was last called.
func (t *Task) TakeCounts() Counts {
	counts := t.counts
	t.counts = Counts{}
	return counts
}

// Store returns the task's part of one of the stage's stores.
func (t *Task) Store(name string) *state.Store { return t.env.Stores[name] }

// Partition returns the task's number.
func (t *Task) Partition() int32 { return t.partition }

// Partitions returns how many a topic of the plan has.
func (t *Task) Partitions(topic string) int32 { return t.env.Topics[topic].Partitions }

// OnFlush has Flush call f.
func (t *Task) OnFlush(f func()) { t.flushes = append(t.flushes, f) }

// Halt stops the task for a fault that is not the record's, such as a failed disk.
func (t *Task) Halt(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Late counts a record that came after its window had closed. The log gets a task's 1st, 2nd, 4th, 8th...
func (t *Task) Late(step string, eventTime int64) {
	t.counts.Late++
	t.late++
	if t.late&(t.late-1) == 0 {
		t.env.Logger.Warn("a record came after its window had closed; a longer grace period would admit it",
			"step", step, "topic", t.current.Topic, "partition", t.partition, "offset", t.current.Offset,
			"event_time", time.UnixMilli(eventTime).UTC(), "late_in_task", t.late)
	}
}
