package member

import (
	"cmp"
	"context"
	"sync"
	"time"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

const (
	// maxQueuedBytes is how much decoded input is fetched ahead. A fetch under way, and one for each empty input, come on top.
	maxQueuedBytes = 8 << 20
	// maxDirtyBytes is how much uncommitted state brings a commit forward.
	maxDirtyBytes = 16 << 20
	// turnRecords is how many records a job processes before the next has its turn.
	turnRecords = 512
)

// always is a channel that is always ready.
var always = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// generation is the worker's loop. It returns nil, with all committed, when the group rebalances or ctx ends.
func (w *worker) generation(ctx context.Context) error {
	news, found, stop := w.attend(ctx)
	defer stop()
	retry := time.NewTicker(retryDelay / 2)
	defer retry.Stop()
	w.board.show(w.layout, w.jobs)
	w.clock.restart()
	for ctx.Err() == nil {
		busy, err := w.step(ctx)
		if err != nil {
			return err
		}
		var more <-chan struct{}
		if busy {
			more = always
		}
		select {
		case <-more:
		case <-ctx.Done():
		case <-w.clock.rung:
		case <-retry.C:
			w.wakeCursors()
		case f := <-w.fetcher.done:
			err = w.take(f)
		case at := <-found:
			err = w.locate(at)
		case err = <-news:
			if err == nil {
				return w.commit()
			}
		}
		if err != nil {
			return err
		}
	}
	return w.commit()
}

// attend starts the generation's heartbeats, and the search for where its new jobs begin.
func (w *worker) attend(ctx context.Context) (news <-chan error, found <-chan location, stop func()) {
	// Heartbeats go on through the last commit.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	heard, seat := make(chan error, 1), w.seat
	wg.Go(func() { w.group.keepAlive(ctx, seat, heard) })

	var pending []taskID
	for _, j := range w.jobs {
		if !j.located() {
			pending = append(pending, j.id)
		}
	}
	l := &locator{w.group, w.layout, w.cfg.Logger, make(chan location), map[taskID]time.Time{}}
	wg.Go(func() { l.run(ctx, pending) })
	return heard, l.found, func() {
		cancel()
		wg.Wait()
	}
}

// step does a bounded piece of work, and reports whether there may be more.
func (w *worker) step(ctx context.Context) (busy bool, err error) {
	if busy, err = w.process(); err != nil {
		return false, err
	}
	if err := w.producer.err(); err != nil {
		return false, err
	}
	w.fetch(ctx, busy)
	if w.clock.due.Load() || w.dirtyBytes() > maxDirtyBytes {
		return true, w.commit()
	}
	return busy, nil
}

// process gives each job a turn, unless a commit falls due.
func (w *worker) process() (busy bool, err error) {
	for range w.jobs {
		w.turn = (w.turn + 1) % len(w.jobs)
		j := w.jobs[w.turn]
		if !j.running() {
			continue
		}
		more, err := j.process(w.clock)
		if err != nil || w.clock.due.Load() {
			return true, err
		}
		busy = busy || more
	}
	return busy, nil
}

func (w *worker) dirtyBytes() (bytes int) {
	for _, j := range w.jobs {
		bytes += j.dirtyBytes()
	}
	return bytes
}

// fetch asks for more of each input that is within its share of the memory.
func (w *worker) fetch(ctx context.Context, busy bool) {
	clear(w.cursors)
	w.cursors = w.cursors[:0]
	for _, j := range w.jobs {
		w.cursors = j.appendCursors(w.cursors)
	}
	total := 0
	for _, c := range w.cursors {
		total += c.queuedBytes()
	}
	w.fetcher.start(ctx, &w.helpers, w.cursors, func(c *cursor) bool {
		queued := c.queuedBytes()
		// The memory may be held by tasks that wait for an empty input, so that one must not wait for memory.
		if queued == 0 && (!busy || !c.job.running() || len(c.job.inputs) > 1) {
			return true
		}
		return total < maxQueuedBytes && queued < maxQueuedBytes/len(w.cursors)
	})
}

func (c *cursor) queuedBytes() int {
	if !c.job.running() {
		return 0
	}
	return c.job.task.QueuedBytes(c.topic.name)
}

func (w *worker) wakeCursors() {
	for _, c := range w.cursors {
		c.resting = false
	}
}

// take hands out the answer to a fetch.
func (w *worker) take(f *fetch) error {
	w.fetcher.finish(f)
	for i := range f.reads {
		r := &f.reads[i]
		j := r.cursor.job
		if err := j.take(r); err != nil {
			return err
		}
		if err := w.startIfRestored(j); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) locate(at location) error {
	if at.err != nil {
		return at.err
	}
	j := w.job(at.id)
	if err := j.locate(at, w.layout); err != nil {
		return err
	}
	return w.startIfRestored(j)
}

func (w *worker) checkStart(j *job) error {
	if !w.producer.transactional() {
		return nil
	}
	err := j.checkStart(w.cfg.ID)
	if err == nil {
		return nil
	}
	// A member that was replaced since it asked for the offsets has read its successor's state.
	return cmp.Or(w.group.confirm(context.Background()), err)
}

func (w *worker) startIfRestored(j *job) error {
	if j.running() || !j.restored() {
		return nil
	}
	if err := w.checkStart(j); err != nil {
		return err
	}
	env := task.Env{Topics: w.topics, Stores: map[string]*state.Store{}, Emit: w.producer.produce, Logger: w.cfg.Logger}
	for _, s := range j.stores {
		env.Stores[s.name] = s.Store
		if s.applied > 0 || s.kept {
			w.cfg.Logger.Info("restored state", "store", s.name, "partition", s.partition, "records", s.applied, "kept", s.kept, "took", time.Since(s.located))
		}
	}
	j.task = task.New(w.plan, w.plan.Stages[j.id.stage], j.id.partition, env)
	w.board.show(w.layout, w.jobs)
	return nil
}
