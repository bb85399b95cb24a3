package replication

import (
	"slices"
	"time"

	"millrace/engine/batch"
	"millrace/netio"
)

// A checkPool runs batches' own checks: on the loop when that is quick, and on a
// worker when a batch must be recompressed or inflates far.
type checkPool struct {
	loop  *netio.Loop
	quick batch.Checker
	rules batch.Rules

	idle       []*checkWorker
	head, tail *Produce // Waiting for a worker.

	// A small batch can be rewritten into a large one, which its request's share
	// of memory does not cover. At the limit the workers pause. They take batches
	// in order of arrival, so what they have rewritten waits on them only through a
	// transaction coordinator, and that wait is bounded.
	rewritten, maxRewritten int
}

// A job takes several waiting batches, up to these bounds, since the trip to a worker
// and back costs about as much as compressing one.
const (
	checkJobBytes   = 256 << 10
	checkJobBatches = 16
)

type checkWorker struct {
	pool    *checkPool
	checker batch.Checker
	job     netio.Job
	checks  []fullCheck
}

// A fullCheck is a worker's part in one Produce.
type fullCheck struct {
	produce *Produce
	rules   batch.Rules
	out     batch.Batch
	fault   *batch.Fault
	took    time.Duration
}

func (c *checkPool) init(loop *netio.Loop, maxRewritten int) {
	c.loop, c.maxRewritten = loop, maxRewritten
	for range netio.Workers {
		w := &checkWorker{pool: c}
		w.job = netio.Job{Class: netio.Compute, Work: w.work, Done: w.done}
		c.idle = append(c.idle, w)
	}
}

// check sets p.checked, and p.Fault if it fails, and then updates its replica.
func (c *checkPool) check(p *Produce) {
	c.rules = p.rules()
	if p.Conditional != nil {
		p.checked, p.Fault = c.quick.QuickCopies(p.Batch, p.Conditional.Expected, &c.rules)
	} else {
		p.checked, p.Fault = c.quick.Quick(p.Batch, &c.rules)
	}
	if p.checked {
		p.replica.update()
		return
	}
	p.nextCheck = nil
	if c.head == nil {
		c.head = p
	} else {
		c.tail.nextCheck = p
	}
	c.tail = p
	c.startWorkers()
}

// release is called when p no longer needs its batch.
func (c *checkPool) release(p *Produce) {
	if p.rewritten > 0 {
		c.rewritten -= p.rewritten
		c.startWorkers()
	}
}

func (c *checkPool) startWorkers() {
	for c.head != nil && len(c.idle) > 0 && c.rewritten < c.maxRewritten {
		w := c.idle[len(c.idle)-1]
		c.idle = c.idle[:len(c.idle)-1]
		for size := w.take(); c.head != nil && w.hasRoom(size); {
			size += w.take()
		}
		c.loop.Go(&w.job)
	}
}

// take adds the first waiting batch to the job, and returns its size.
func (w *checkWorker) take() int {
	p := w.pool.head
	w.pool.head = p.nextCheck
	w.checks = append(w.checks, fullCheck{produce: p, rules: p.rules()})
	return len(p.Batch)
}

// hasRoom reports whether the first waiting batch may join a job of the given size.
func (w *checkWorker) hasRoom(size int) bool {
	next := w.pool.head
	return len(w.checks) < checkJobBatches && size+len(next.Batch) <= checkJobBytes && w.checks[0].produce.plain() && next.plain()
}

// plain reports whether p is one uncompressed batch, whose size bounds the work on it and its result.
func (p *Produce) plain() bool { return p.Conditional == nil && p.Batch.Codec() == batch.None }

func (w *checkWorker) work() {
	for i := range w.checks {
		c, began := &w.checks[i], w.pool.loop.Clock()
		c.out, c.fault = w.check(c.produce, &c.rules)
		c.took = w.pool.loop.Clock() - began
	}
}

// check leaves a recompressed batch in the place of the producer's, if it fits there.
func (w *checkWorker) check(p *Produce, rules *batch.Rules) (batch.Batch, *batch.Fault) {
	if p.Conditional != nil {
		return p.Batch, w.checker.Copies(p.Batch, p.Conditional.Expected, rules)
	}
	out, fault := w.checker.Full(p.Batch, rules)
	switch {
	case fault != nil || &out[0] == &p.Batch[0]:
		return p.Batch, fault
	case len(out) > len(p.Batch):
		return slices.Clone(out), nil
	}
	return append(p.Batch[:0], out...), nil
}

func (w *checkWorker) done() {
	pool := w.pool
	for _, c := range w.checks {
		p := c.produce
		if len(c.out) > len(p.Batch) {
			p.rewritten, p.Grew = len(c.out), len(c.out)-len(p.Batch)
			pool.rewritten += p.rewritten
		}
		p.checked, p.Batch, p.Fault, p.Worked = true, c.out, c.fault, p.Worked+c.took
		p.replica.update()
	}
	clear(w.checks)
	w.checks = w.checks[:0]
	pool.idle = append(pool.idle, w)
	pool.startWorkers()
}
