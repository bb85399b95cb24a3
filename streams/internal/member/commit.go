package member

import (
	"context"
	"time"

	"millrace/streams/internal/task"
)

// commit makes all that was processed permanent. It is not cut short by a request to stop.
func (w *worker) commit() error {
	defer w.clock.restart()
	ctx, cancel := context.WithTimeout(context.Background(), w.cfg.SessionTimeout)
	defer cancel()

	jobs, err := w.movedJobs()
	if err != nil || len(jobs) == 0 {
		return err
	}
	now := time.Now()
	if err := w.writeChangelogs(ctx, jobs, now); err != nil {
		return err
	}
	offsets := offsetsOf(jobs)
	if w.producer.transactional() && w.producer.open() {
		err = w.group.commitWithin(ctx, w.producer.txn, offsets)
	} else {
		err = w.group.commit(ctx, offsets)
	}
	if err != nil {
		return failed("committing offsets", err)
	}
	if err := w.producer.end(ctx); err != nil {
		return err
	}
	w.trimmer.note(offsets)
	return w.apply(jobs, now)
}

// movedJobs returns the jobs that have something to commit, with all of it in their stores.
func (w *worker) movedJobs() ([]*job, error) {
	var jobs []*job
	for _, j := range w.jobs {
		if !j.running() || !j.moved() {
			continue
		}
		if err := j.task.Flush(); err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// writeChangelogs returns once they and the outputs are acknowledged.
func (w *worker) writeChangelogs(ctx context.Context, jobs []*job, now time.Time) error {
	if !w.producer.transactional() && w.dirtyBytes() > 0 {
		// Nothing can take these writes back. State must not say that an output was
		// sent before it is, and a member that was replaced should not overwrite its successor's.
		if err := w.producer.flush(); err != nil {
			return err
		}
		if err := w.group.confirm(ctx); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		for _, s := range j.stores {
			s.write(w.producer, now)
		}
	}
	if err := w.producer.flush(); err != nil {
		return err
	}
	for _, j := range jobs {
		for _, s := range j.stores {
			if err := s.flushed(); err != nil {
				return err
			}
		}
	}
	return nil
}

func offsetsOf(jobs []*job) []offset {
	var offsets []offset
	for _, j := range jobs {
		note := j.note()
		for _, in := range j.inputs {
			offsets = append(offsets, offset{in.id(), in.processed, note})
		}
	}
	return offsets
}

// apply follows a commit. The counts come last, so whoever sees them can read the state.
func (w *worker) apply(jobs []*job, written time.Time) error {
	var counts task.Counts
	for _, j := range jobs {
		for _, s := range j.stores {
			if err := s.commit(written); err != nil {
				return err
			}
		}
		for _, in := range j.inputs {
			in.committed = in.processed
		}
		j.worked = false
		counts.Add(j.task.TakeCounts())
	}
	w.board.count(counts)
	return nil
}
