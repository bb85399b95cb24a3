package osthread

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

// Claim locks the calling goroutine to its thread for good, and names and pins
// the thread as cfg says. The thread ends with the goroutine, so no other
// goroutine inherits its affinity.
func Claim(cfg netio.LoopConfig) error {
	runtime.LockOSThread()
	// The first thread's name is the process's.
	if name, err := unix.BytePtrFromString(cfg.Name); err == nil && cfg.Name != "" && unix.Gettid() != unix.Getpid() {
		_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(name)), 0)
	}
	if len(cfg.CPUs) == 0 {
		return nil
	}
	var set unix.CPUSet
	for _, cpu := range cfg.CPUs {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("cannot run loop %q on CPUs %v, which this process may not use: %w", cfg.Name, cfg.CPUs, err)
	}
	return nil
}
