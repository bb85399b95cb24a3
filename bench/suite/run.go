package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"millrace/bench/machine"
	"millrace/bench/results"
)

// trialLimit, for each unit of scale begun, ends a trial that hangs.
const trialLimit = 10 * time.Minute

// Run measures what o selects. A trial that fails becomes a sample with an error, and
// the run goes on. base is nil without o.Base. If ctx ends, the results so far come
// with its error. In every case, nothing is left running, mounted or on disk.
func Run(ctx context.Context, o Options) (next, base *results.Run, err error) {
	if err := o.validate(); err != nil {
		return nil, nil, err
	}
	sessions := plan(&o)
	if len(sessions) == 0 {
		return nil, nil, errors.New("none of these contenders runs any of these scenarios")
	}
	scratch, err := makeScratch(o.Dir)
	if err != nil {
		return nil, nil, err
	}
	r := &runner{Options: &o, kept: make(map[keptKey]*rig), progress: newProgress(o.Progress, sessions)}
	defer func() {
		for _, rig := range r.kept {
			err = errors.Join(err, rig.close())
		}
		err = errors.Join(err, os.RemoveAll(scratch))
	}()
	if err := r.prepare(ctx, scratch, sessions); err != nil {
		return nil, nil, err
	}
	return r.next, r.base, r.serveAll(ctx, sessions)
}

func (r *runner) serveAll(parent context.Context, sessions []session) error {
	ctx := parent
	if r.TimeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(parent, r.TimeLimit)
		defer cancel()
	}
	for _, s := range sessions {
		if err := r.serve(ctx, s); err != nil {
			return err
		}
		if ctx.Err() != nil {
			break
		}
	}
	left := r.progress.total - r.progress.done
	if left == 0 || parent.Err() != nil {
		return context.Cause(parent)
	}
	note := fmt.Sprintf("The time limit of %v left out the last %d of %d samples.", r.TimeLimit, left, r.progress.total)
	r.next.Notes = append(r.next.Notes, note)
	return errors.Join(errors.New(note), r.next.Save(r.Out))
}

func makeScratch(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err == nil {
		err = os.MkdirAll(parent, 0o755)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "bench-")
}

// A runner works through a plan.
type runner struct {
	*Options
	disk       *machine.Disk // At the scratch directory.
	next, base *results.Run
	kept       map[keptKey]*rig
	progress   *progress
}

func (r *runner) prepare(ctx context.Context, scratch string, sessions []session) (err error) {
	if r.disk, err = machine.DiskOf(scratch); err != nil {
		return err
	}
	if err := checkRoom(r.Options, sessions, r.disk); err != nil {
		return err
	}
	if r.Base != "" {
		if r.base, err = describe(ctx, r.Options, r.Base, filepath.Base(r.Base), nil, r.disk); err != nil {
			return err
		}
	}
	if r.next, err = describe(ctx, r.Options, r.Binary, r.Commit, sessions, r.disk); err != nil {
		return err
	}
	for _, note := range r.next.Notes {
		fmt.Fprintln(r.Progress, note)
	}
	return nil
}

// serve takes a session's turns, until ctx ends. After a failure the next turn gets a
// new rig, since the state of the old one is unknown. Its own error ends the run.
func (r *runner) serve(ctx context.Context, s session) (err error) {
	key := s.key()
	current := r.kept[key]
	delete(r.kept, key)
	defer func() {
		if current != nil && s.again && (s.keeps() > 0 || s.freezes() && current.freeze() == nil) {
			r.kept[key] = current
		} else {
			err = errors.Join(err, current.close())
		}
	}()
	for _, turn := range s.turns {
		if current == nil {
			current = &rig{Options: r.Options, setup: s.setup, host: r.disk, limited: r.next.Cgroup != ""}
		}
		t := newTrial(current, turn, s.round)
		failure := r.attempt(ctx, t)
		if ctx.Err() != nil {
			return nil
		}
		if failure != nil {
			t.Error = errors.Join(failure, current.close()).Error()
			current = nil
		}
		if err := r.record(t); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) attempt(ctx context.Context, t *trial) error {
	ctx, cancel := context.WithTimeout(ctx, trialLimit*time.Duration(1+int(r.Scale-0.01)))
	defer cancel()
	ctx, stop := guardDisk(ctx, r.disk)
	defer stop()
	err := t.take(ctx)
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return errors.Join(cause, err)
	}
	return err
}

func (r *runner) record(t *trial) error {
	t.Metrics = rounded(t.Metrics)
	run := r.next
	if t.base {
		run = r.base
	}
	run.Samples = append(run.Samples, t.Sample)
	run.Seconds = time.Since(run.Date).Round(time.Second).Seconds()
	r.progress.report(t)
	return r.next.Save(r.Out)
}
