package uring

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A mapping is memory outside the Go heap, whose address the kernel may keep.
type mapping []byte

func mapMemory(size int) (mapping, error) {
	m, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return m, os.NewSyscallError("mmap", err)
}

// free unmaps m. It ignores nil.
func (m mapping) free() { _ = unix.Munmap(m) }

// view treats m, from offset on, as n values of type T.
func view[T any](m mapping, offset, n uint32) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&m[offset])), n)
}

// field treats the bytes of m at offset as a T.
func field[T any](m mapping, offset uint32) *T { return &view[T](m, offset, 1)[0] }

// address is p as the kernel takes it. What p points to must be mapped or pinned.
func address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

const (
	arenaBytes = 128 << 10
	// maxArgumentBytes covers the largest submission: a msghdr and its iovecs.
	maxArgumentBytes = 17 << 10
)

// An arena holds the iovecs, message headers and addresses of submissions. The
// kernel copies those as it takes a submission, so the arena starts afresh
// whenever the submission ring is empty, and a slot needs no room for them.
type arena struct {
	memory mapping
	used   uint32
}

func (a *arena) hasRoom() bool { return a.used+maxArgumentBytes <= arenaBytes }

// allocate returns n values with arbitrary contents.
func allocate[T any](a *arena, n int) []T {
	values := view[T](a.memory, a.used, uint32(n))
	a.used += (uint32(n)*uint32(unsafe.Sizeof(values[0])) + 7) &^ 7
	return values
}

// place copies value into the arena and returns its address.
func place[T any](a *arena, value T) uint64 {
	p := &allocate[T](a, 1)[0]
	*p = value
	return address(p)
}
