package replication

import (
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

type checkWorker struct {
	pool    *checkPool
	checker batch.Checker
	job     netio.Job

	produce *Produce
	rules   batch.Rules
	out     batch.Batch
	fault   *batch.Fault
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
		w.produce, c.head = c.head, c.head.nextCheck
		w.rules = w.produce.rules()
		c.loop.Go(&w.job)
	}
}

func (w *checkWorker) work() {
	if p := w.produce; p.Conditional != nil {
		w.out, w.fault = p.Batch, w.checker.Copies(p.Batch, p.Conditional.Expected, &w.rules)
	} else {
		w.out, w.fault = w.checker.Full(p.Batch, &w.rules)
	}
}

func (w *checkWorker) done() {
	p, c := w.produce, w.pool
	p.checked, p.Fault, p.Worked = true, w.fault, p.Worked+w.job.Took
	if w.fault == nil && &w.out[0] != &p.Batch[0] {
		p.Batch, p.rewritten, p.Grew = w.out, len(w.out), max(0, len(w.out)-len(p.Batch))
		c.rewritten += p.rewritten
	}
	w.produce, w.out = nil, nil
	c.idle = append(c.idle, w)
	c.startWorkers()
	p.replica.update()
}
