package uring

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

func TestOnlyWhatTheKernelDidNotTryIsTriedAgain(t *testing.T) {
	r := newRig(t, Config{})
	f := r.file(100)
	for _, c := range []struct {
		kind  netio.Kind
		step  step
		errno unix.Errno
		want  error
	}{
		{netio.Write, stepDirect, unix.EAGAIN, nil},
		{netio.Write, stepBlocking, unix.EAGAIN, nil},
		{netio.Write, stepDirect, unix.ECANCELED, nil},
		{netio.Read, stepCold, unix.ECANCELED, nil},
		{netio.Flush, stepDirect, unix.ECANCELED, nil},
		{netio.Sync, stepDirect, unix.ECANCELED, nil},
		{netio.Write, stepDirect, unix.EIO, unix.EIO},
		{netio.Sync, stepDirect, unix.EIO, unix.EIO},
		{netio.Sync, stepDirect, unix.EAGAIN, unix.EAGAIN}, // That would be a writeback's error, which is told only once.
	} {
		var got error
		op := &netio.Op{Kind: c.kind, File: f, Len: 1, Buf: []byte{0}, Bufs: [][]byte{{1}}, Done: func(_ int, err error) { got = err }}
		r.loop.Submit(op)
		s := r.pending.pop()
		s.step = c.step
		r.fileCompleted(s, cqe{res: -int32(c.errno)})
		r.runUntil(func() bool { return !op.InFlight() })
		if !errors.Is(got, c.want) {
			t.Errorf("after %v, an operation of kind %d ended with %v, want %v", c.errno, c.kind, got, c.want)
		}
	}
}

func TestSyncOutlastsAShortageOfThreads(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can limit one thread, and spare Go's own")
	}
	inChild(t, func() {
		r := newRig(t, Config{})
		var result error
		op := &netio.Op{Kind: netio.Sync, File: r.file(100), Done: func(_ int, err error) { result = err }}
		lift := forbidThreads(t)
		r.loop.Submit(op)
		// Older kernels go on trying by themselves, and report nothing.
		for turns := 0; turns < 200 && op.InFlight() && r.refused.len == 0; turns++ {
			r.betweenTurns(time.Millisecond)
			r.loop.Turn()
		}
		lift()
		r.runUntil(func() bool { return !op.InFlight() })
		must(t, result)
	})
}

// forbidThreads makes the calling thread a user who may start no other.
func forbidThreads(t *testing.T) (lift func()) {
	become := func(user uintptr) {
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, user, user, 0); errno != 0 {
			t.Skipf("setresuid: %v", errno)
		}
	}
	must(t, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: 1, Max: 1}))
	become(65534)
	return func() { become(0) }
}
