package simio

import (
	"slices"
	"time"

	"millrace/netio"
)

// A Process is one run of a program on a Machine.
type Process struct {
	world   *World
	machine *Machine
	born    time.Duration
	dead    bool
	paused  bool
	held    []func() // The events that fell due while it was paused.

	drivers []*driver
	jobs    []*job
	files   []*file
	writes  []*pendingWrite
	sockets []*socket // By number; nil where one is free.
}

var _ netio.System = (*Process)(nil)

// Name implements netio.System.
func (p *Process) Name() string { return "simio" }

// NewLoop implements netio.System.
func (p *Process) NewLoop(netio.LoopConfig) (*netio.Loop, error) {
	d := &driver{world: p.world, process: p}
	d.loop = netio.NewLoop(d)
	p.drivers = append(p.drivers, d)
	d.Wake()
	return d.loop, nil
}

// FS implements netio.System. Calling the FS outside a job panics.
func (p *Process) FS() netio.FS { return &fileSystem{machine: p.machine, process: p} }

// Random implements netio.System from the world's seed.
func (p *Process) Random(buf []byte) {
	for i := range buf {
		buf[i] = byte(p.world.rand.Uint32())
	}
}

// OpenFiles is the number of files that the process has open.
func (p *Process) OpenFiles() int { return len(p.files) }

// OpenSockets is the number of listeners and connections that it has open.
func (p *Process) OpenSockets() (n int) {
	for _, s := range p.sockets {
		if s != nil {
			n++
		}
	}
	return n
}

// Close implements netio.System. It runs the world until the loops have stopped
// and the jobs have ended, and panics where a real backend would hang.
func (p *Process) Close() error {
	if !p.world.RunUntil(func() bool { return p.dead || p.idle() }, time.Hour) {
		panic("simio: Close is waiting for a loop that was not stopped, or a job that is stalled")
	}
	if !p.dead {
		p.exit()
	}
	return nil
}

func (p *Process) idle() bool {
	return len(p.jobs) == 0 && !slices.ContainsFunc(p.drivers, func(d *driver) bool { return !d.loop.Stopped() })
}

// exit does what the kernel does when a process ends.
func (p *Process) exit() {
	p.dead, p.machine.process = true, nil
	for _, w := range p.writes {
		w.interrupt()
	}
	for _, j := range p.jobs {
		j.unwind()
	}
	for _, f := range p.files {
		f.release()
	}
	for _, s := range p.sockets {
		if s != nil {
			s.close()
		}
	}
	p.drivers, p.jobs, p.files, p.writes, p.sockets = nil, nil, nil, nil, nil
}
