package uring

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

const (
	// minEntries is the largest ring whose two queues take one page each.
	minEntries = 32
	// lockedBytesPerEntry is what an entry and its completions may count against
	// the limit on locked memory.
	lockedBytesPerEntry = 64 + 4 + 16*completionsPerEntry
	// minWorkers leaves most of the kernel's workers to writes and syncs while the
	// cold lane is full. The kernel's own limit can be as low as four.
	minWorkers = 8 * coldLaneWidth
)

// openDriver makes a driver for the calling thread, with a smaller ring if memory
// is short.
func openDriver(sys *System, cfg Config) (*driver, error) {
	cfg.Entries = affordableEntries(cfg.Entries)
	for {
		d := &driver{sys: sys, waker: waker{fd: -1}, grip: grip{allowed: cfg.OwnProcessors}}
		err := d.open(cfg)
		if err == nil {
			return d, nil
		}
		d.close()
		switch {
		case errors.Is(err, unix.EINVAL) && !cfg.NoDeferTaskrun:
			cfg.NoDeferTaskrun = true
		case errors.Is(err, unix.ENOMEM) && cfg.Entries > minEntries:
			cfg.Entries /= 2
		default:
			return nil, explain(err, disabledSetting())
		}
	}
}

// affordableEntries keeps the first loops from taking all of a low limit on locked
// memory, which would leave none for the last.
func affordableEntries(entries int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return entries
	}
	share := limit.Cur / uint64(4*(runtime.NumCPU()+1))
	for entries > minEntries && uint64(entries*lockedBytesPerEntry) > share {
		entries /= 2
	}
	return entries
}

func (d *driver) open(cfg Config) (err error) {
	if d.ring, err = openRing(cfg.Entries, !cfg.NoDeferTaskrun); err != nil {
		return err
	}
	if err := d.buffers.open(d.ring, cfg.RecvBuffers, cfg.RecvBufferSize); err != nil {
		return err
	}
	if err := d.ring.setWorkers(max(minWorkers, 4*runtime.NumCPU())); err != nil {
		return err
	}
	if d.scratch, err = mapMemory(transferBytes); err != nil {
		return err
	}
	if err := d.waker.open(); err != nil {
		return err
	}
	return d.ring.enter(0, enterGetEvents, 0) // A filter may refuse this call alone.
}

// drain abandons every operation, and returns once the kernel holds none.
func (d *driver) drain() {
	d.ring.raw = false
	d.cancels = append(d.cancels, wakeData)
	for _, s := range d.table.slots {
		if s.op != nil && s.queue == nil {
			d.cancels = append(d.cancels, s.userData())
		}
	}
	for d.inKernel > 0 || d.waker.armed {
		d.pushCancels()
		if len(d.cancels) == 0 {
			d.ring.submitAndWait(netio.Forever)
		}
		for c := range d.ring.completions {
			if s := d.claim(c); s != nil && s.op.Kind == netio.Accept && c.res >= 0 {
				_ = unix.Close(int(c.res))
			}
		}
	}
	for _, s := range d.table.slots {
		if s.op != nil && s.op.Kind == netio.Connect {
			d.sys.CloseSocket(s.dialing)
		}
	}
}

// close frees as much as open made. The kernel must hold no operation.
func (d *driver) close() {
	d.waker.close()
	if d.ring != nil {
		d.ring.close()
	}
	d.buffers.close()
	d.scratch.free()
}
