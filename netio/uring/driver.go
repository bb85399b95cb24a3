package uring

import (
	"fmt"
	"math"
	"time"

	"millrace/netio"
)

// The user data of the submissions that have no slot.
const (
	wakeData   = math.MaxUint64
	cancelData = math.MaxUint64 - 1
)

// A driver is the [netio.Driver] of one loop.
type driver struct {
	sys     *System
	loop    *netio.Loop
	ring    *ring
	buffers bufferRing
	waker   waker
	grip    grip
	scratch mapping // Takes the bytes that are read only to cache them.

	table                                 table
	pinners                               pinnerPool
	pending, starved, transfers, finished queue
	cold                                  coldLane
	refused                               queue
	retryAt                               time.Duration // For all of refused, by Loop.Elapsed.
	cancels                               []uint64      // User data, for the end of the turn.
	inKernel                              int           // Slots that the ring has.
	drained                               socketHints
}

func (d *driver) run() {
	for timeout := d.loop.Turn(); !d.loop.Stopped(); timeout = d.loop.Turn() {
		d.betweenTurns(timeout)
	}
}

// betweenTurns starts the IO that a turn asked for, and waits for more to do.
func (d *driver) betweenTurns(timeout time.Duration) {
	if d.ring.raw = d.grip.holds(d.loop.Elapsed()); d.ring.raw {
		timeout = sooner(timeout, gripTime)
	}
	d.fillRing()
	if d.busy() {
		timeout = 0
	} else if d.refused.len > 0 {
		timeout = sooner(timeout, retryPause)
	}
	d.ring.submitAndWait(sooner(timeout, d.cold.delay(d.loop.Elapsed())))
	// After the submission, so that the disk and the network work meanwhile.
	d.sendFiles()
}

func sooner(a, b time.Duration) time.Duration {
	if a == netio.Forever || b == netio.Forever {
		return max(a, b)
	}
	return min(a, b)
}

// busy reports whether there is work that no completion will announce.
func (d *driver) busy() bool {
	waiting := d.pending.len + d.starved.len + d.transfers.len + d.finished.len + len(d.cancels)
	return waiting > 0 || !d.waker.armed
}

// Submit implements [netio.Driver].
func (d *driver) Submit(op *netio.Op) {
	op.Lent = nil
	s := d.table.acquire(op)
	if op.Kind == netio.Connect && !d.openSocket(s) {
		return
	}
	d.start(s)
}

// start queues an attempt for its first step.
func (d *driver) start(s *slot) {
	if s.op.Kind == netio.SendFile {
		d.enqueue(&d.transfers, s, stepDirect)
	} else {
		d.enqueue(&d.pending, s, stepDirect)
	}
}

// enqueue is the only way to a next step, so a cancellation that the kernel
// missed takes effect here.
func (d *driver) enqueue(q *queue, s *slot, next step) {
	if s.canceled {
		d.finishLater(s, 0, netio.ErrCanceled)
		return
	}
	s.step = next
	q.push(s)
}

// retryPause keeps a loop from spinning while the kernel can start no worker.
const retryPause = time.Millisecond

// retryLater takes an attempt that the kernel canceled. It does that unasked when it
// cannot start a worker, for a limit on tasks or because signals keep coming. The
// work has then not begun, so even a Sync is safe to repeat.
func (d *driver) retryLater(s *slot) {
	if d.refused.len == 0 {
		d.retryAt = d.loop.Elapsed() + retryPause
	}
	d.enqueue(&d.refused, s, stepDirect)
}

// Cancel implements [netio.Driver].
func (d *driver) Cancel(op *netio.Op) {
	if !onSocket(op.Kind) {
		return
	}
	s := d.table.slots[op.Slot]
	s.canceled = true
	switch s.queue {
	case nil:
		d.cancels = append(d.cancels, s.userData())
	case &d.finished:
	default:
		s.queue.remove(s)
		d.finishLater(s, 0, netio.ErrCanceled)
	}
}

// fillRing turns what this turn queued into submissions.
func (d *driver) fillRing() {
	if !d.waker.armed && d.ring.makeRoom() {
		d.ring.push(d.waker.read(), wakeData)
		d.waker.armed = true
	}
	d.pushCancels()
	for d.refused.len > 0 && d.loop.Elapsed() >= d.retryAt {
		d.start(d.refused.pop())
	}
	// All the receive buffers are free now. Those who waited for one go first.
	for n := len(d.buffers.entries); n > 0 && d.starved.len > 0 && d.ring.makeRoom(); n-- {
		d.push(d.starved.pop())
	}
	for d.pending.len > 0 && d.ring.makeRoom() {
		d.push(d.pending.pop())
	}
	for now := d.loop.Elapsed(); d.cold.delay(now) == 0 && d.ring.makeRoom(); {
		d.push(d.cold.admit(now))
	}
}

func (d *driver) pushCancels() {
	for len(d.cancels) > 0 && d.ring.makeRoom() {
		last := len(d.cancels) - 1
		d.ring.push(sqe{opcode: opAsyncCancel, addr: d.cancels[last]}, cancelData)
		d.cancels = d.cancels[:last]
	}
}

func (d *driver) push(s *slot) {
	s.gen++
	d.inKernel++
	if onSocket(s.op.Kind) {
		d.ring.push(d.socketEntry(s), s.userData())
	} else {
		d.ring.push(d.fileEntry(s), s.userData())
	}
}

// Reap implements [netio.Driver].
func (d *driver) Reap() {
	for c := range d.ring.completions {
		switch s := d.claim(c); {
		case s == nil:
		case onSocket(s.op.Kind):
			d.socketCompleted(s, c)
		default:
			d.fileCompleted(s, c)
		}
	}
	for n := d.finished.len; n > 0; n-- {
		s := d.finished.pop()
		d.finish(s, s.n, s.err)
	}
}

// claim returns the slot that c is for, if any, and takes it back from the kernel
// unless more completions follow.
func (d *driver) claim(c cqe) *slot {
	switch c.userData {
	case wakeData:
		d.waker.armed = false
		return nil
	case cancelData:
		return nil
	}
	s := d.table.slots[uint32(c.userData)]
	if s.op == nil || s.queue != nil || s.userData() != c.userData {
		panic(fmt.Sprintf("uring: completion %+v is not for its slot, %#x", c, s.userData()))
	}
	if c.flags&cqeMore == 0 {
		d.pinners.unpin(s)
		d.inKernel--
		if s.step == stepCold {
			d.cold.finished(d.loop.Elapsed())
		}
	}
	return s
}

// finish ends an attempt. Only Reap may lead here.
func (d *driver) finish(s *slot, n int, err error) {
	op := s.op
	if op.Kind == netio.Connect && err != nil {
		d.sys.CloseSocket(s.dialing)
	}
	d.table.release(s)
	d.loop.Complete(op, n, err)
}

func (d *driver) finishLater(s *slot, n int, err error) {
	s.n, s.err = n, err
	d.finished.push(s)
}

// Wake implements [netio.Driver].
func (d *driver) Wake() { d.waker.wake() }

// Spawn implements [netio.Driver].
func (d *driver) Spawn(work func()) { d.sys.running.Go(work) }

// Clock implements [netio.Driver].
func (d *driver) Clock() (wall time.Time, mono time.Duration) {
	now := time.Now()
	return now.Round(0), now.Sub(d.sys.started)
}
