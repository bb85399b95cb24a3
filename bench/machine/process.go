package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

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

// ThreadCPU is the time that its living threads with word in their names have run.
func (p Process) ThreadCPU(word string) time.Duration {
	var ticks int64
	for _, thread := range p.threads(word) {
		_, rest, _ := strings.Cut(text(thread+"/stat"), ") ")
		if f := strings.Fields(rest); len(f) > 12 {
			ticks += number(f[11]) + number(f[12]) // User and system.
		}
	}
	return time.Duration(ticks) * tick
}

// Renice sets the nice value of those threads, as far as it may: a lower one takes root.
func (p Process) Renice(word string, nice int) {
	for _, thread := range p.threads(word) {
		if id := int(number(filepath.Base(thread))); id > 0 {
			_ = unix.Setpriority(unix.PRIO_PROCESS, id, nice)
		}
	}
}

func (p Process) threads(word string) []string {
	threads, _ := filepath.Glob(p.file("task/*"))
	return slices.DeleteFunc(threads, func(thread string) bool { return !strings.Contains(text(thread+"/comm"), word) })
}

// Resident is its bytes in memory.
func (p Process) Resident() int64 { return kibibytes(p.file("status"), "VmRSS") }

// PeakResident is the most of Resident since ResetPeak.
func (p Process) PeakResident() int64 { return kibibytes(p.file("status"), "VmHWM") }

// ResetPeak starts PeakResident afresh.
func (p Process) ResetPeak() error { return os.WriteFile(p.file("clear_refs"), []byte("5"), 0) }

// Processes are counted as one.
type Processes []Process

// Sum adds up one of their figures, such as Process.CPU.
func Sum[T ~int64](all Processes, figure func(Process) T) (sum T) {
	for _, p := range all {
		sum += figure(p)
	}
	return sum
}

// BusyTime is the time that all processors have spent on anything.
func BusyTime() time.Duration {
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
