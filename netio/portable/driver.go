package portable

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"millrace/netio"
)

// An attempt is one try at an Op. While its goroutine runs, the loop leaves the
// Op alone.
type attempt struct {
	op     *netio.Op
	ctx    context.Context // Ends when the attempt is canceled.
	cancel context.CancelFunc
	// setDeadline ends a wait for the socket. It is nil if there is none.
	setDeadline func(time.Time) error
}

// interrupt is called on the loop, like the Submit that clears the deadline again.
func (a *attempt) interrupt() {
	a.cancel()
	if a.setDeadline != nil {
		_ = a.setDeadline(time.Unix(1, 0))
	}
}

// An outcome is what an attempt has to tell the loop.
type outcome struct {
	op   *netio.Op
	n    int
	err  error
	lent *recvBuffer
}

// A driver is the [netio.Driver] of one loop.
type driver struct {
	sys      *System
	loop     *netio.Loop
	wake     chan struct{}
	attempts map[*netio.Op]*attempt
	running  sync.WaitGroup // The attempts' goroutines.

	reads, writes, syncs lane

	mu       sync.Mutex
	outcomes []outcome
	spare    []outcome // The loop's own, to swap with outcomes.
}

func newDriver(sys *System) *driver {
	d := &driver{
		sys: sys, wake: make(chan struct{}, 1), attempts: map[*netio.Op]*attempt{},
		reads: newLane(), writes: newLane(), syncs: newLane(),
	}
	d.loop = netio.NewLoop(d)
	return d
}

func (d *driver) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for timeout := d.loop.Turn(); !d.loop.Stopped(); timeout = d.loop.Turn() {
		switch timeout {
		case 0:
		case netio.Forever:
			<-d.wake
		default:
			timer.Reset(timeout)
			select {
			case <-d.wake:
			case <-timer.C:
			}
		}
	}
}

// drain abandons every operation, and returns once no goroutine works on one.
func (d *driver) drain() {
	for _, a := range d.attempts {
		a.interrupt()
	}
	d.running.Wait()
	for _, o := range d.outcomes {
		if o.err == nil && (o.op.Kind == netio.Accept || o.op.Kind == netio.Connect) {
			d.sys.CloseSocket(netio.Socket(o.n))
		}
	}
}

// Submit implements [netio.Driver].
func (d *driver) Submit(op *netio.Op) {
	op.Lent = nil
	a := &attempt{op: op}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	d.attempts[op] = a
	perform := d.prepare(a)
	if a.setDeadline != nil {
		_ = a.setDeadline(time.Time{})
	}
	d.running.Go(func() {
		o := perform()
		if errors.Is(o.err, os.ErrDeadlineExceeded) || errors.Is(o.err, context.Canceled) {
			o.err = netio.ErrCanceled
		}
		o.op = op
		d.post(o)
	})
}

// prepare returns the blocking work of an attempt.
func (d *driver) prepare(a *attempt) func() outcome {
	switch a.op.Kind {
	case netio.Accept:
		return d.prepareAccept(a)
	case netio.Connect:
		return func() outcome { return d.connect(a) }
	case netio.Recv, netio.Send, netio.SendFile:
		return d.prepareTransfer(a)
	default:
		return func() outcome { return d.onFile(a) }
	}
}

func (d *driver) post(o outcome) {
	d.mu.Lock()
	d.outcomes = append(d.outcomes, o)
	d.mu.Unlock()
	d.Wake()
}

// Cancel implements [netio.Driver].
func (d *driver) Cancel(op *netio.Op) {
	if a := d.attempts[op]; a.setDeadline != nil || op.Kind == netio.Connect {
		a.interrupt()
	}
}

// Reap implements [netio.Driver].
func (d *driver) Reap() {
	d.mu.Lock()
	ready := d.outcomes
	d.outcomes = d.spare
	d.mu.Unlock()
	for _, o := range ready {
		d.complete(o)
	}
	clear(ready)
	d.spare = ready[:0]
}

func (d *driver) complete(o outcome) {
	if o.op.Kind != netio.Accept || o.err != nil {
		d.attempts[o.op].cancel()
		delete(d.attempts, o.op)
	}
	if o.lent != nil {
		o.op.Lent = o.lent[:o.n:o.n]
		defer o.lent.recycle(o.n)
	}
	d.loop.Complete(o.op, o.n, o.err)
}

// Wake implements [netio.Driver].
func (d *driver) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Spawn implements [netio.Driver].
func (d *driver) Spawn(work func()) { d.sys.running.Go(work) }

// Clock implements [netio.Driver].
func (d *driver) Clock() (wall time.Time, mono time.Duration) {
	now := time.Now()
	return now.Round(0), now.Sub(d.sys.started)
}
