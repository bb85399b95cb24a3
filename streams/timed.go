package streams

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/window"
)

// A timedStep is what windows and windowed joins share in a task: state in which time makes work due.
type timedStep struct {
	*wiring
	name  string
	store taskStore
	state timedState
	sweep func() error // Does a bounded part of what is due.

	deferred bool // The task will call resume.
	halted   bool // The state has failed.
}

type timedState interface {
	Due() bool
	Flush()
}

func newTimedStep(w *wiring, s *store) timedStep {
	return timedStep{wiring: w, name: s.step.name, store: s.open(w)}
}

// start is given the outcome of opening the state.
func (s *timedStep) start(state timedState, err error, sweep func() error) {
	s.state, s.sweep = state, sweep
	if s.ok(err) {
		s.OnFlush(state.Flush)
		s.deferRest()
	}
}

// ok halts the task if the state failed, for which no record is to blame.
func (s *timedStep) ok(err error) bool {
	if err != nil {
		s.halted = true
		s.Halt(fmt.Errorf("step %s: %w", s.name, err))
	}
	return !s.halted
}

func (s *timedStep) due() bool { return !s.halted && s.state.Due() }

// drain does all that is due, and comes before a record. It finds work only if the step gets
// several records for one of the task's, since the task otherwise resumes the step first.
func (s *timedStep) drain() {
	for s.due() {
		s.ok(s.sweep())
	}
}

// sweepsPerRecord is enough for all but a record that closes thousands of windows.
const sweepsPerRecord = 4

// catchUp comes after a record. What it leaves is done in parts, between which the task can commit.
func (s *timedStep) catchUp() {
	for range sweepsPerRecord {
		if !s.due() {
			return
		}
		s.ok(s.sweep())
	}
	s.deferRest()
}

func (s *timedStep) deferRest() {
	if !s.deferred && s.due() {
		s.deferred = true
		s.Defer(s.resume)
	}
}

func (s *timedStep) resume() (more bool) {
	if s.due() {
		s.ok(s.sweep())
	}
	s.deferred = s.due()
	return s.deferred
}

// rowOverhead stands for what a row adds to a key and a value.
var rowOverhead = []kgo.RecordHeader{{Value: make([]byte, window.Overhead)}}

func (s *timedStep) fits(key, value []byte) error {
	return s.store.changelog.Fits(key, value, rowOverhead)
}
