// Package alarm has a sleep for those to whom a millisecond matters.
package alarm

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An Alarm is a sleep that is accurate to microseconds and does not spin.
//
// An idle Go runtime waits for its timers in epoll, in whole milliseconds, and a
// nanosleep would hold a thread and its processor. A timerfd ends that same
// epoll wait on time.
type Alarm struct {
	file *os.File
	raw  syscall.RawConn
	poll func(fd uintptr) bool // a.arm, bound once.

	spec  unix.ItimerSpec
	armed bool
	err   error
}

// New returns an alarm, which must be closed.
func New() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a timer: %w", err)
	}
	a := &Alarm{file: os.NewFile(uintptr(fd), "timerfd")}
	a.poll = a.arm
	if a.raw, err = a.file.SyscallConn(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Sleep waits for d, which must be positive. It may return early, and fails
// once the alarm is closed.
func (a *Alarm) Sleep(d time.Duration) error {
	a.spec.Value, a.armed = unix.NsecToTimespec(int64(d)), false
	if err := a.raw.Read(a.poll); err != nil {
		return err
	}
	return a.err
}

// arm is called before the wait and again after it. Setting the timer clears
// its last expiry, so the descriptor never needs reading.
func (a *Alarm) arm(fd uintptr) (done bool) {
	if a.armed {
		return true
	}
	a.armed = true
	a.err = unix.TimerfdSettime(int(fd), 0, &a.spec, nil)
	return a.err != nil
}

// Close may be called from any goroutine, and more than once.
func (a *Alarm) Close() { _ = a.file.Close() }
