package uring

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A waker ends a loop's sleep from another thread, through an eventfd that the
// loop's ring always reads.
type waker struct {
	mu sync.RWMutex // Keeps a late wake from writing to a descriptor that was reused.
	fd int

	count mapping // Where the read lands.
	armed bool
}

var increment = [8]byte{1}

func (w *waker) open() (err error) {
	if w.count, err = mapMemory(len(increment)); err != nil {
		return err
	}
	w.fd, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	return os.NewSyscallError("eventfd", err)
}

func (w *waker) wake() {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.fd >= 0 {
		_, _ = unix.Write(w.fd, increment[:]) // Fails only with a full counter, which wakes too.
	}
}

func (w *waker) read() sqe {
	return sqe{opcode: opRead, fd: int32(w.fd), addr: address(&w.count[0]), len: uint32(len(w.count))}
}

func (w *waker) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fd >= 0 {
		_ = unix.Close(w.fd)
	}
	w.fd = -1
	w.count.free()
}
