package load

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a sleep that is accurate to microseconds and does not spin.
//
// An idle Go runtime waits for its timers in epoll, in whole milliseconds, and a
// nanosleep would hold a thread and its processor. A timerfd ends that same
// epoll wait on time.
type alarm struct {
	file *os.File
	raw  syscall.RawConn
	poll func(fd uintptr) bool // a.arm, bound once.

	spec  unix.ItimerSpec
	armed bool
	err   error
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a timer: %w", err)
	}
	a := &alarm{file: os.NewFile(uintptr(fd), "timerfd")}
	a.poll = a.arm
	if a.raw, err = a.file.SyscallConn(); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

// sleep waits for d, which must be positive. It may return early, and fails
// once the alarm is closed.
func (a *alarm) sleep(d time.Duration) error {
	a.spec.Value, a.armed = unix.NsecToTimespec(int64(d)), false
	if err := a.raw.Read(a.poll); err != nil {
		return err
	}
	return a.err
}

// arm is called before the wait and again after it. Setting the timer clears
// its last expiry, so the descriptor never needs reading.
func (a *alarm) arm(fd uintptr) (done bool) {
	if a.armed {
		return true
	}
	a.armed = true
	a.err = unix.TimerfdSettime(int(fd), 0, &a.spec, nil)
	return a.err != nil
}

// close may be called from any goroutine, and more than once.
func (a *alarm) close() { _ = a.file.Close() }
