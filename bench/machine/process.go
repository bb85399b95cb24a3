package machine

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Process is a process id. Its figures are zero once it has exited.
type Process int

func (p Process) file(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

// CPU is the time that all its threads have run, the ended ones and io_uring's too.
func (p Process) CPU() time.Duration {
	const schedulerClock = 2 // The id is the one that clock_getcpuclockid(3) gives.
	var t unix.Timespec
	_ = unix.ClockGettime(^int32(p)<<3|schedulerClock, &t)
	return time.Duration(t.Nano())
}

// Resident is its bytes in memory.
func (p Process) Resident() int64 { return kibibytes(p.file("status"), "VmRSS") }

// PeakResident is the most of Resident since ResetPeak.
func (p Process) PeakResident() int64 { return kibibytes(p.file("status"), "VmHWM") }

// ResetPeak starts PeakResident afresh.
func (p Process) ResetPeak() error { return os.WriteFile(p.file("clear_refs"), []byte("5"), 0) }

// BusyTime is the time that all processors have spent on anything.
func BusyTime() time.Duration {
	const tick = 10 * time.Millisecond
	line, _, _ := strings.Cut(text("/proc/stat"), "\n")
	var ticks int64
	for i, value := range strings.Fields(line) {
		switch i {
		case 1, 2, 3, 6, 7: // User, nice, system, hard and soft interrupts.
			ticks += number(value)
		}
	}
	return time.Duration(ticks) * tick
}
