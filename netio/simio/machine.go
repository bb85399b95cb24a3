package simio

import (
	"fmt"
	"net/netip"
	"time"

	"millrace/netio"
)

// epoch is the wall clock at virtual time zero.
var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Machine has an address, a wall clock and a disk, all of which outlive its
// processes. The disk starts as an empty root directory with 4 GiB of space.
type Machine struct {
	world   *World
	addr    netip.Addr
	disk    *disk
	process *Process // Nil while none is running.
	skew    time.Duration
	dark    bool // Its power was cut, and it has not booted since.

	nextPort uint16
	orphans  []*endpoint // Peers that have not yet learnt of a power cut.

	faults  []*Fault
	steps   int
	crashAt int
	crash   func()
}

// NewMachine adds a machine that others reach at addr.
func (w *World) NewMachine(addr netip.Addr) *Machine {
	if w.machineAt(addr) != nil {
		panic(fmt.Sprintf("simio: two machines at %v", addr))
	}
	m := &Machine{world: w, addr: addr, disk: newDisk()}
	w.machines = append(w.machines, m)
	return m
}

func (w *World) machineAt(addr netip.Addr) *Machine {
	for _, m := range w.machines {
		if m.addr == addr {
			return m
		}
	}
	return nil
}

// Addr is the machine's address.
func (m *Machine) Addr() netip.Addr { return m.addr }

// Boot starts a process. The one before it must have been closed or killed.
func (m *Machine) Boot() *Process {
	if m.process != nil {
		panic(fmt.Sprintf("simio: %v booted while its process is running", m.addr))
	}
	for _, e := range m.orphans {
		e.resetSoon()
	}
	m.orphans, m.dark = nil, false
	m.process = &Process{world: m.world, machine: m, born: m.world.now}
	return m.process
}

// Running reports whether the machine has a live process.
func (m *Machine) Running() bool { return m.process != nil }

// Kill ends the process as SIGKILL would: its sockets close and the page cache
// stays. Each write in flight lands in full, in part or not at all.
func (m *Machine) Kill() {
	if m.process != nil {
		m.world.trace(m, "kill", "")
		m.process.exit()
	}
}

// PowerCut ends the process, if there is one, and loses an arbitrary part of what
// is not durable. Peers hear nothing, not even a refusal, until the next Boot resets
// their connections.
func (m *Machine) PowerCut() {
	m.world.trace(m, "power cut", "")
	if p := m.process; p != nil {
		for _, s := range p.sockets {
			if s != nil {
				s.vanish()
			}
		}
		p.exit()
	}
	m.dark = true
	m.disk.losePower(m.world.rand)
}

// Wipe cuts the power and puts in an empty disk.
func (m *Machine) Wipe() {
	m.PowerCut()
	m.world.trace(m, "wipe", "")
	m.disk = newDisk()
}

// Pause is SIGSTOP: the process does nothing until Resume, while its clocks run and
// the kernel goes on taking connections and bytes for it.
func (m *Machine) Pause() {
	if m.process != nil {
		m.world.trace(m, "pause", "")
		m.process.paused = true
	}
}

// Resume is SIGCONT.
func (m *Machine) Resume() {
	p := m.process
	if p == nil || !p.paused {
		return
	}
	m.world.trace(m, "resume", "")
	for _, run := range p.held {
		m.world.schedule(p, m.world.latency(5*time.Microsecond), run)
	}
	p.paused, p.held = false, nil
}

// Rot inverts the bits of mask in one byte of a file, on the disk and in the cache. It
// makes nothing durable, and the process may have the file open.
func (m *Machine) Rot(path string, pos int64, mask byte) error {
	at, err := m.disk.find(path)
	if err == nil {
		m.world.trace(m, "rot", path)
		at.node().rot(pos, mask)
	}
	return pathError(Write, path, err)
}

// FS reaches the disk at once: no job, no delay, no faults and no steps. As with
// any FS, a change is durable only once it has been synced.
func (m *Machine) FS() netio.FS { return &fileSystem{machine: m} }

// Now is the machine's wall clock.
func (m *Machine) Now() time.Time { return epoch.Add(m.world.now + m.skew) }

// JumpClock moves the wall clock, but not the monotonic one, by d.
func (m *Machine) JumpClock(d time.Duration) { m.skew += d }

// ShowFree has Space report at most so many free bytes for one path, as if it were a
// filesystem of its own. Writes are not held to that.
func (m *Machine) ShowFree(path string, bytes int64) { m.disk.shownFree[path] = bytes }

// SetCapacity sets the size of the disk. What is already stored stays.
func (m *Machine) SetCapacity(bytes int64) { m.disk.capacity = bytes }

// IgnoreSyncs makes the disk report every sync as done without doing it. A check
// for durability that passes on such a disk checks nothing.
func (m *Machine) IgnoreSyncs(ignore bool) { m.disk.ignoreSyncs, m.disk.ignoredPath = ignore, "" }

// IgnoreSyncsOf is IgnoreSyncs for only the paths that contain the text.
func (m *Machine) IgnoreSyncsOf(text string) { m.disk.ignoreSyncs, m.disk.ignoredPath = true, text }
