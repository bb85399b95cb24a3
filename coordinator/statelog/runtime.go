package statelog

import (
	"log/slog"

	"millrace/engine/batch"
	"millrace/netio"
)

// A Runtime is what the logs of one loop share, so that their bounds do not grow
// with their number.
type Runtime struct {
	loop   *netio.Loop
	logger *slog.Logger

	backlog, maxBacklog int // Bytes appended and not yet committed.

	// One piece is loaded at a time, and the loaders take turns.
	loaders []*loader
	reading bool
	turn    netio.Task
	buf     []byte
	checker batch.Checker

	logs    []*partition
	stopped bool
	writing int // Batches that replicas hold.
	onIdle  func()
}

// NewRuntime makes the runtime of a loop. Appends are refused while maxBacklog
// bytes wait for the disk.
func NewRuntime(loop *netio.Loop, maxBacklog int, logger *slog.Logger) *Runtime {
	rt := &Runtime{loop: loop, logger: logger, maxBacklog: maxBacklog}
	rt.turn.Run = rt.step
	return rt
}

// Stop ends the service of every log. What has been appended is still written and
// answered, and then the machines are closed.
func (rt *Runtime) Stop() {
	rt.stopped = true
	for _, p := range rt.logs {
		p.stepping.Run()
	}
}

// WhenIdle calls done, after Stop, once no replica is in use.
func (rt *Runtime) WhenIdle(done func()) {
	rt.onIdle = done
	rt.wake()
}

func (rt *Runtime) wake() { rt.loop.Defer(&rt.turn) }

func (rt *Runtime) step() {
	for !rt.reading && len(rt.loaders) > 0 {
		next := rt.loaders[0]
		rt.loaders[0], rt.loaders = nil, rt.loaders[1:]
		next.fetch(false)
	}
	if rt.reading {
		return
	}
	rt.buf = nil
	if done := rt.onIdle; done != nil && rt.writing == 0 && rt.backlog == 0 {
		rt.onIdle = nil
		done()
	}
}

// enqueue gives d a turn, after the loaders that already wait for one.
func (rt *Runtime) enqueue(d *loader) {
	rt.loaders = append(rt.loaders, d)
	rt.wake()
}
