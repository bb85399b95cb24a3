package member

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"millrace/streams/internal/task"
)

// A worker runs this member's tasks for as long as the topics keep their layout.
type worker struct {
	*Member
	layout  *layout
	topics  map[string]task.Topic
	fetcher *fetcher
	trimmer *trimmer
	clock   *clock
	helpers sync.WaitGroup

	producer *producer
	seat     seat // In which jobs were assigned.
	jobs     []*job
	turn     int       // The job that was processed last.
	cursors  []*cursor // Scratch.
}

func newWorker(m *Member, l *layout) *worker {
	return &worker{
		Member: m, layout: l, topics: l.forTasks(), seat: m.group.seat,
		fetcher: newFetcher(m.client, newWatch(m.client, l.topics, m.cfg.SessionTimeout)),
		trimmer: newTrimmer(m.client, l.plan, m.cfg.Logger),
		clock:   newClock(m.cfg.CommitInterval),
	}
}

// run returns nil once ctx ends.
func (w *worker) run(ctx context.Context) error {
	ctx, halt := context.WithCancel(ctx)
	var changed error
	w.helpers.Go(func() {
		changed = w.fetcher.watch.run(ctx)
		halt()
		w.clock.ring()
	})
	w.helpers.Go(func() { w.trimmer.run(ctx) })

	err := w.persevere(ctx)
	halt()
	w.helpers.Wait()
	w.clock.timer.Stop()
	w.board.clear()
	if closeErr := w.keepOnly(nil); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	if err != nil {
		return err
	}
	w.farewell("trim the repartition topics", w.trimmer.trim)
	return changed
}

// persevere starts again from what was committed, after each doubt.
func (w *worker) persevere(ctx context.Context) error {
	for delay := retryDelay; ; delay = min(2*delay, 2*time.Second) {
		began := time.Now()
		err := w.attempt(ctx)
		if !isDoubt(err) {
			return err
		}
		if !errors.Is(err, context.Canceled) {
			w.cfg.Logger.Warn("going back to the last commit", "error", err)
		}
		w.board.clear()
		for _, j := range w.jobs {
			j.rewind()
		}
		if time.Since(began) > w.cfg.SessionTimeout {
			delay = retryDelay
		}
		if !sleep(ctx, delay) {
			return nil
		}
	}
}

// attempt takes one producer through generation after generation.
func (w *worker) attempt(ctx context.Context) (err error) {
	if w.producer, err = newProducer(ctx, w.cfg, w.layout, w.txnID); err != nil {
		return err
	}
	defer func() {
		w.producer.close()
		if w.producer.transactional() && w.producer.open() {
			w.farewell("abort the open transaction", w.abort)
		}
	}()
	for err == nil && ctx.Err() == nil {
		if err = w.rebalance(ctx); err == nil {
			err = w.generation(ctx)
		}
	}
	return err
}

// rebalance is called with nothing uncommitted, so any job may go, and one round is enough.
func (w *worker) rebalance(ctx context.Context) error {
	had := claim{generation: w.seat.generation}
	for _, j := range w.jobs {
		had.tasks = append(had.tasks, j.id)
	}
	assignment, err := w.group.join(ctx, w.layout.subscription(had), w.layout.assign)
	if err != nil {
		return err
	}
	tasks, strays, err := w.layout.assigned(assignment)
	if err != nil {
		return err
	}
	if strays > 0 {
		w.cfg.Logger.Warn("some assigned partitions will wait, since the group's leader has another topology or has seen a topic grow", "partitions", strays)
	}
	w.cfg.Logger.Info("joined the group", "generation", w.group.generation, "tasks", len(tasks))

	w.board.clear()
	if err := w.keepOnly(tasks); err != nil {
		return err
	}
	for _, j := range w.jobs {
		if w.group.follows(w.seat) {
			j.forgetLag()
		} else {
			j.rewind()
		}
	}
	w.seat = w.group.seat
	return w.openMissing(tasks)
}

func (w *worker) keepOnly(tasks []taskID) (err error) {
	w.jobs = slices.DeleteFunc(w.jobs, func(j *job) bool {
		if slices.Contains(tasks, j.id) {
			return false
		}
		err = errors.Join(err, j.close())
		return true
	})
	return err
}

func (w *worker) openMissing(tasks []taskID) error {
	for _, id := range tasks {
		if w.job(id) != nil {
			continue
		}
		j, err := openJob(id, w.layout, w.storage)
		if err != nil {
			return err
		}
		w.jobs = append(w.jobs, j)
	}
	return nil
}

func (w *worker) job(id taskID) *job {
	if i := slices.IndexFunc(w.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return w.jobs[i]
	}
	return nil
}
