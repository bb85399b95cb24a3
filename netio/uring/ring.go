package uring

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// completionsPerEntry sizes the completion ring. More than it holds may be in
// flight: the kernel keeps the overflow in a list, which is only slower.
const completionsPerEntry = 4

// A ring is one io_uring instance. Only the thread that opened it may use it.
type ring struct {
	fd   int
	args arena
	raw  bool // Calls keep the thread's Go processor; see grip.

	sqes                    []sqe
	sqHead, sqTail, sqFlags *atomic.Uint32
	queued                  uint32 // The tail, with entries that are not yet published.

	cqes           []cqe
	cqHead, cqTail *atomic.Uint32

	wait    *waitArg // Points to timeout.
	timeout *timespec

	rings, entries, private mapping
}

// openRing makes a ring, whose completions run only when its thread asks for them
// if deferTaskrun is set (Linux 6.1).
func openRing(entries int, deferTaskrun bool) (*ring, error) {
	p := params{
		cqEntries: uint32(entries * completionsPerEntry),
		flags:     setupCQSize | setupClamp | setupSubmitAll | setupCoopTaskrun | setupTaskrunFlag,
	}
	if deferTaskrun {
		p.flags |= setupSingleIssuer | setupDeferTaskrun
	}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(entries), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: int(fd)}
	if err := r.mapQueues(&p); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *ring) mapQueues(p *params) (err error) {
	size := max(p.sq.array+4*p.sqEntries, p.cq.cqes+p.cqEntries*uint32(unsafe.Sizeof(cqe{})))
	if r.rings, err = r.mapShared(offsetRings, size); err != nil {
		return err
	}
	if r.entries, err = r.mapShared(offsetSQEs, p.sqEntries*uint32(unsafe.Sizeof(sqe{}))); err != nil {
		return err
	}
	word := func(offset uint32) *atomic.Uint32 { return field[atomic.Uint32](r.rings, offset) }
	r.sqHead, r.sqTail, r.sqFlags = word(p.sq.head), word(p.sq.tail), word(p.sq.flags)
	r.cqHead, r.cqTail = word(p.cq.head), word(p.cq.tail)
	r.sqes = view[sqe](r.entries, 0, p.sqEntries)
	r.cqes = view[cqe](r.rings, p.cq.cqes, p.cqEntries)
	order := view[uint32](r.rings, p.sq.array, p.sqEntries)
	for i := range order {
		order[i] = uint32(i)
	}
	return r.mapArguments()
}

func (r *ring) mapArguments() (err error) {
	const waitBytes = uint32(unsafe.Sizeof(waitArg{}))
	if r.private, err = mapMemory(arenaBytes + os.Getpagesize()); err != nil {
		return err
	}
	r.args.memory = r.private[:arenaBytes]
	r.wait, r.timeout = field[waitArg](r.private, arenaBytes), field[timespec](r.private, arenaBytes+waitBytes)
	r.wait.timeout = address(r.timeout)
	return nil
}

func (r *ring) mapShared(offset int64, size uint32) (mapping, error) {
	m, err := unix.Mmap(r.fd, offset, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	return m, os.NewSyscallError("mmap", err)
}

func (r *ring) close() {
	r.private.free()
	r.entries.free()
	r.rings.free()
	_ = unix.Close(r.fd)
}

func (r *ring) register(request uintptr, arg unsafe.Pointer, count uintptr) error {
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), request, uintptr(arg), count, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("io_uring_register", errno)
	}
	return nil
}

// setWorkers sets how many kernel threads may do this ring's blocking file work.
func (r *ring) setWorkers(n int) error {
	limits := [2]uint32{uint32(n), 0} // Zero leaves the limit for other work alone.
	return r.register(registerMaxWorkers, unsafe.Pointer(&limits), uintptr(len(limits)))
}

func (r *ring) unsubmitted() uint32 { return r.queued - r.sqHead.Load() }

func (r *ring) hasRoom() bool { return int(r.unsubmitted()) < len(r.sqes) && r.args.hasRoom() }

// makeRoom reports whether one more entry fits, submitting the others if it must.
// It fails only while the kernel is short of memory.
func (r *ring) makeRoom() bool {
	if !r.hasRoom() {
		r.mustEnter(0, 0, 0)
	}
	return r.hasRoom()
}

// push queues an entry for which there is room.
func (r *ring) push(e sqe, userData uint64) {
	e.userData = userData
	r.sqes[r.queued&uint32(len(r.sqes)-1)] = e
	r.queued++
}

// submitAndWait hands over the queued entries and sleeps until there is a
// completion, a signal, or the timeout, if that is not negative.
func (r *ring) submitAndWait(timeout time.Duration) {
	switch {
	case timeout < 0:
		r.mustEnter(1, enterGetEvents, 0)
	case timeout > 0:
		*r.timeout = timespec{int64(timeout / time.Second), int64(timeout % time.Second)}
		r.mustEnter(1, enterGetEvents|enterExtArg, address(r.wait))
	case r.unsubmitted() > 0 || r.sqFlags.Load()&(sqTaskrun|sqOverflow) != 0:
		r.mustEnter(0, enterGetEvents, 0)
	}
}

func (r *ring) mustEnter(waitFor, flags uintptr, arg uint64) {
	if err := r.enter(waitFor, flags, arg); err != nil {
		panic(fmt.Sprintf("uring: ring %d with %d entries to submit: %v", r.fd, r.unsubmitted(), err))
	}
}

// Whatever enter leaves unsubmitted goes with the next call.
func (r *ring) enter(waitFor, flags uintptr, arg uint64) error {
	var argSize uintptr
	if arg != 0 {
		argSize = unsafe.Sizeof(waitArg{})
	}
	r.sqTail.Store(r.queued)
	call := unix.Syscall6
	if r.raw {
		call = unix.RawSyscall6
	}
	_, _, errno := call(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.unsubmitted()), waitFor, flags, uintptr(arg), argSize)
	if r.unsubmitted() == 0 {
		r.args.used = 0
	}
	switch errno {
	case 0, unix.EINTR, unix.ETIME, unix.EAGAIN, unix.EBUSY, unix.ENOMEM:
		return nil
	default:
		return os.NewSyscallError("io_uring_enter", errno)
	}
}

// completions yields the completions that are ready, those that overflowed too.
func (r *ring) completions(yield func(cqe) bool) {
	for {
		for head, tail := r.cqHead.Load(), r.cqTail.Load(); head != tail; head++ {
			c := r.cqes[head&uint32(len(r.cqes)-1)]
			r.cqHead.Store(head + 1)
			if !yield(c) {
				return
			}
		}
		if r.sqFlags.Load()&sqOverflow == 0 {
			return
		}
		r.mustEnter(0, enterGetEvents, 0)
	}
}
