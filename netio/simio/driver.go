package simio

import (
	"fmt"
	"slices"
	"time"

	"millrace/netio"
)

// A driver gives one loop its turns.
type driver struct {
	world   *World
	process *Process
	loop    *netio.Loop

	attempts []*attempt // In flight, by Op.Slot; nil where a slot is free.
	free     []uint32
	finished []*attempt // For the next Reap.

	woken bool          // A turn is scheduled.
	alarm time.Duration // When the earliest scheduled timer turn is; zero for none.
	lent  []byte
}

// An attempt is one submission of an Op. It holds its file and socket open.
type attempt struct {
	driver *driver
	op     *netio.Op
	file   *file
	socket *socket
	write  *pendingWrite

	n         int
	err       error
	queued    bool // In driver.finished.
	abandoned bool // Its loop has stopped.
}

func (d *driver) Clock() (time.Time, time.Duration) {
	return d.process.machine.Now(), d.world.now - d.process.born
}

func (d *driver) Spawn(work func()) { d.process.spawn(work) }

func (d *driver) Wake() {
	if d.woken {
		return
	}
	d.woken = true
	d.world.schedule(d.process, d.world.latency(5*time.Microsecond), func() {
		d.woken = false
		d.turn()
	})
}

func (d *driver) turn() {
	if !d.loop.Stopped() {
		switch wait := d.loop.Turn(); {
		case wait == 0:
			d.Wake()
		case wait > 0:
			d.setAlarm(wait)
		}
	}
	if d.loop.Stopped() {
		d.abandon()
	}
}

func (d *driver) setAlarm(wait time.Duration) {
	at := d.world.now + wait
	if d.alarm != 0 && d.alarm <= at {
		return
	}
	d.alarm = at
	d.world.schedule(d.process, wait, func() {
		if d.alarm == at {
			d.alarm = 0
			d.turn()
		}
	})
}

// abandon lets go of the operations of a loop that has stopped.
func (d *driver) abandon() {
	for _, a := range d.attempts {
		if a == nil {
			continue
		}
		a.abandoned = true
		d.retire(a)
		if a.write != nil && !a.queued && !d.process.dead {
			a.write.end()
			a.write.interrupt()
		}
	}
}

func (d *driver) Submit(op *netio.Op) {
	if d.process.dead {
		return
	}
	a := &attempt{driver: d, op: op}
	if last := len(d.free) - 1; last >= 0 {
		op.Slot, d.free = d.free[last], d.free[:last]
	} else {
		op.Slot, d.attempts = uint32(len(d.attempts)), append(d.attempts, nil)
	}
	d.attempts[op.Slot] = a

	switch op.Kind {
	case netio.Read, netio.Write, netio.Flush, netio.Sync:
		a.holdFile()
		d.submitFile(a)
	case netio.SendFile:
		a.holdFile()
		a.err = pathError(Read, a.file.path, d.process.machine.judge(Read, a.file.path).err)
		d.submitSocket(a)
	case netio.Accept, netio.Recv, netio.Send:
		d.submitSocket(a)
	case netio.Connect:
		d.connect(a, 0)
	default:
		panic(fmt.Sprintf("simio: operation of unknown kind %d", op.Kind))
	}
}

func (a *attempt) holdFile() {
	a.file = a.op.File.(*file)
	if a.file.fs.process != a.driver.process {
		panic(fmt.Sprintf("simio: %s was not opened by this process", a.file.path))
	}
	a.file.mustBeOpen()
	a.file.inFlight++
}

func (d *driver) Cancel(op *netio.Op) {
	if d.process.dead {
		return
	}
	a := d.attempts[op.Slot]
	if a == nil || a.socket == nil && op.Kind != netio.Connect {
		return
	}
	// A result that is already waiting may beat the cancellation.
	if !a.queued || op.Kind == netio.Accept || op.Kind != netio.Connect && d.world.oneIn(2) {
		a.err = netio.ErrCanceled
		d.ready(a)
	}
}

// ready queues an attempt for the loop's next turn.
func (d *driver) ready(a *attempt) {
	if !a.queued {
		a.queued = true
		d.finished = append(d.finished, a)
		d.Wake()
	}
}

func (d *driver) Reap() {
	finished := d.finished
	d.finished = nil
	for _, a := range finished {
		switch {
		case d.process.dead:
			return
		case a.op.Kind == netio.Accept && a.err == nil:
			d.accept(a)
		default:
			d.complete(a)
		}
	}
}

func (d *driver) complete(a *attempt) {
	d.retire(a)
	var lent []byte
	if a.socket != nil && a.err == nil {
		lent = d.transfer(a)
	}
	d.loop.Complete(a.op, a.n, a.err)
	copy(lent, poison)
}

// poison overwrites a lent buffer once Done has returned. Its length is the most
// that one Recv lends.
var poison = slices.Repeat([]byte{0xdb}, 16<<10)

func (d *driver) retire(a *attempt) {
	d.attempts[a.op.Slot] = nil
	d.free = append(d.free, a.op.Slot)
	if a.file != nil {
		a.file.inFlight--
	}
	if a.socket != nil {
		*a.socket.slot(a.op.Kind) = nil
	}
}
