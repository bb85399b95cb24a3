package simio

import (
	"math/bits"
	"slices"
	"strings"
	"syscall"
	"time"
)

// DiskOp is a set of kinds of disk operation, whether by an Op or from a job.
type DiskOp uint16

// The kinds of disk operation. A Durable write is both a Write and a Sync, and
// SendFile is a Read that can fail but is never delayed.
const (
	Open DiskOp = 1 << iota
	Read
	Stat // List, Space, Size, Lock and Close.
	Create
	Write
	Truncate
	Allocate
	Flush
	Sync
	Mkdir
	Rename
	Remove
	SyncDir

	// Changes are the operations that can change the disk.
	Changes = Create | Write | Truncate | Allocate | Flush | Sync | Mkdir | Rename | Remove | SyncDir
)

var diskOpNames = strings.Fields("open read stat create write truncate allocate flush sync mkdir rename remove syncdir")

func (op DiskOp) String() string {
	var names []string
	for ; op != 0; op &= op - 1 {
		names = append(names, diskOpNames[bits.TrailingZeros16(uint16(op))])
	}
	return strings.Join(names, "+")
}

// A Fault fails, slows or stalls the disk operations that it matches. With none of
// Err, Delay and Stall it only counts them.
type Fault struct {
	Ops   DiskOp
	Path  string // Matches the paths that contain it.
	Skip  int    // Matching operations to let by first.
	Times int    // How many to hit after those. Zero means all.

	Err   syscall.Errno
	Delay time.Duration
	Stall bool // Holds the operations until Lift.

	seen, hits int
	machine    *Machine
	stalled    []func()
}

// Inject applies f to the operations that start from now on, in this process and
// later ones.
func (m *Machine) Inject(f Fault) *Fault {
	f.machine = m
	m.faults = append(m.faults, &f)
	return &f
}

// Hits is the number of operations that the fault has been applied to.
func (f *Fault) Hits() int { return f.hits }

// Lift ends the fault, and lets the operations that it stalled go on.
func (f *Fault) Lift() {
	f.machine.faults = slices.DeleteFunc(f.machine.faults, func(g *Fault) bool { return g == f })
	for _, resume := range f.stalled {
		resume()
	}
	f.stalled = nil
}

func (f *Fault) hit(op DiskOp, path string) bool {
	if f.Ops&op == 0 || !strings.Contains(path, f.Path) {
		return false
	}
	if f.seen++; f.seen <= f.Skip || f.Times > 0 && f.hits == f.Times {
		return false
	}
	f.hits++
	return true
}

// Steps counts the operations so far that could change the disk. Reads are left
// out: a crash at one finds the same disk as a crash at the next change.
func (m *Machine) Steps() int { return m.steps }

// PowerCutAtStep cuts the power while the nth step is in flight. Zero disarms it.
func (m *Machine) PowerCutAtStep(n int) { m.crashAt, m.crash = n, m.PowerCut }

// KillAtStep is PowerCutAtStep with a Kill.
func (m *Machine) KillAtStep(n int) { m.crashAt, m.crash = n, m.Kill }

// A verdict is what the faults make of one operation.
type verdict struct {
	err   error
	delay time.Duration
	stall *Fault
}

func (m *Machine) judge(op DiskOp, path string) (v verdict) {
	for _, f := range m.faults {
		if !f.hit(op, path) {
			continue
		}
		v.delay += f.Delay
		if f.Err != 0 {
			v.err = f.Err
		}
		if f.Stall {
			v.stall = f
		}
	}
	return v
}

// startIO calls finish when a disk operation is due to take effect, with the error
// that a fault gave it. If the process dies first, finish is never called.
func (p *Process) startIO(op DiskOp, path string, finish func(error)) {
	m, typical := p.machine, 20*time.Microsecond
	if op&(Sync|SyncDir|Flush) != 0 {
		typical = 300 * time.Microsecond
	}
	v := m.judge(op, path)
	start := func() {
		p.world.schedule(p, v.delay+p.world.latency(typical), func() {
			if m.step(op, path); !p.dead {
				finish(v.err)
			}
		})
	}
	if v.stall != nil {
		v.stall.stalled = append(v.stall.stalled, start)
	} else {
		start()
	}
}

func (m *Machine) step(op DiskOp, path string) {
	if op&Changes != 0 {
		m.steps++
	}
	m.world.mix(uint64(op)<<32 | uint64(len(path)))
	if m.world.cfg.Trace != nil {
		m.world.trace(m, op.String(), path)
	}
	if op&Changes != 0 && m.steps == m.crashAt {
		m.crash()
	}
}
