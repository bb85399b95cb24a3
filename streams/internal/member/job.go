package member

import (
	"errors"
	"fmt"
	"slices"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

// A job is a task that this member holds. It is first located, then restores its stores, and then runs.
type job struct {
	id      taskID
	stores  []*store
	inputs  []*input   // Nil until it is located.
	task    *task.Task // Nil until it runs.
	resumes bool       // See location.
	worked  bool       // Since the last commit. Closing windows is work that moves no offset.
}

// An input is a partition that a job reads.
type input struct {
	cursor
	committed int64
	processed int64 // As of the last call of moved.
}

func openJob(id taskID, l *layout, storage state.Instance) (*job, error) {
	j := &job{id: id}
	for _, spec := range l.plan.Stages[id.stage].Stores {
		s := &store{name: spec.Name, changelog: l.topics[spec.Changelog], partition: id.partition}
		backend, err := storage.Open(spec.Name, id.partition)
		if err != nil {
			return nil, errors.Join(s.wrap(err), j.close())
		}
		s.Store = state.NewStore(backend)
		j.stores = append(j.stores, s)
	}
	return j, nil
}

func (j *job) located() bool { return j.inputs != nil }
func (j *job) running() bool { return j.task != nil }

func (j *job) restored() bool {
	return j.located() && !slices.ContainsFunc(j.stores, func(s *store) bool { return s.restoring != nil })
}

func (j *job) locate(at location, l *layout) error {
	j.resumes = at.resumes
	for _, o := range at.inputs {
		c := cursor{topic: l.topics[o.topic], partition: o.partition, next: o.next, job: j}
		j.inputs = append(j.inputs, &input{cursor: c, committed: o.next, processed: o.next})
	}
	for i, s := range j.stores {
		if err := s.beginRestore(j, at.changelogs[i], at.time); err != nil {
			return err
		}
	}
	return nil
}

// checkStart fails if restored state has outlived its offsets. A transaction commits both or neither.
func (j *job) checkStart(group string) error {
	if j.resumes {
		return nil
	}
	for _, s := range j.stores {
		empty := true
		err := s.Backend().Scan(nil, nil, func(_, _ []byte) bool {
			empty = false
			return false
		})
		if !empty {
			err = fmt.Errorf("group %s has no offset for %v, so records that the state reflects would be applied to it again. "+
				"If the offsets expired or were deleted, start afresh under a new Config.ID; "+
				"if the topic is new to the step, reset the group to its start", group, j.inputs[0].id())
		}
		if err != nil {
			return s.wrap(err)
		}
	}
	return nil
}

// appendCursors adds what the job reads now.
func (j *job) appendCursors(cursors []*cursor) []*cursor {
	for _, s := range j.stores {
		if s.restoring != nil {
			cursors = append(cursors, s.restoring)
		}
	}
	if j.running() {
		for _, in := range j.inputs {
			cursors = append(cursors, &in.cursor)
		}
	}
	return cursors
}

// take gives a read to the task, or to the store that it restores.
func (j *job) take(r *read) error {
	if r.err != nil {
		if j.running() {
			j.task.SetBehind(r.cursor.topic.name, true)
		}
		return r.verdict()
	}
	if j.running() {
		for _, record := range r.records {
			j.task.Add(record)
		}
		j.task.SetBehind(r.cursor.topic.name, r.next < r.stable)
		return nil
	}
	for _, s := range j.stores {
		if s.restoring == r.cursor && r.next > r.from {
			return s.restore(r.records)
		}
	}
	return nil
}

// process takes a turn, and reports whether it was cut short.
func (j *job) process(c *clock) (more bool, err error) {
	for range turnRecords {
		if n, err := j.task.Process(1); n == 0 || err != nil {
			return false, err
		}
		j.worked = true
		if c.due.Load() || j.dirtyBytes() > maxDirtyBytes {
			break
		}
	}
	return true, nil
}

// forgetLag follows a pause, in which any input may have grown.
func (j *job) forgetLag() {
	if j.running() {
		for _, in := range j.inputs {
			j.task.SetBehind(in.topic.name, true)
		}
	}
}

// moved notes how far the inputs are processed, and reports whether there is anything to commit.
func (j *job) moved() bool {
	moved := j.worked || j.dirtyBytes() > 0
	for _, in := range j.inputs {
		for topic, next := range j.task.Offsets {
			if topic == in.topic.name {
				in.processed = max(in.processed, next)
			}
		}
		if j.task.QueuedBytes(in.topic.name) == 0 {
			in.processed = in.next // Past markers too, which would show as lag.
		}
		moved = moved || in.processed > in.committed
	}
	return moved
}

func (j *job) dirtyBytes() (bytes int) {
	for _, s := range j.stores {
		bytes += s.DirtyBytes()
	}
	return bytes
}

// rewind drops all but the committed state, and the answers to fetches under way.
func (j *job) rewind() {
	for _, c := range j.appendCursors(nil) {
		c.job = nil
	}
	for _, s := range j.stores {
		s.Abort()
		s.restoring, s.last = nil, nil
	}
	j.inputs, j.task, j.worked = nil, nil, false
}

func (j *job) close() (err error) {
	j.rewind()
	for _, s := range j.stores {
		err = errors.Join(err, s.wrap(s.Backend().Close()))
	}
	return err
}
