package uring

import (
	"sync/atomic"
	"unsafe"

	"millrace/netio"
)

// A bufferRing provides the buffers that the kernel picks from when bytes arrive
// for a Recv that brought none. Each is out only until that Recv's Done returns.
type bufferRing struct {
	entries []providedBuffer
	tail    uint16
	size    int

	ring, data mapping
}

// open provides count buffers, a power of two, to r.
func (b *bufferRing) open(r *ring, count, size int) (err error) {
	if b.ring, err = mapMemory(count * int(unsafe.Sizeof(providedBuffer{}))); err != nil {
		return err
	}
	if b.data, err = mapMemory(count * size); err != nil {
		return err
	}
	b.entries, b.size = view[providedBuffer](b.ring, 0, uint32(count)), size
	for id := range count {
		b.provide(uint16(id))
	}
	arg := bufferRingArg{addr: address(&b.ring[0]), entries: uint32(count)}
	return r.register(registerBufferRing, unsafe.Pointer(&arg), 1)
}

func (b *bufferRing) close() {
	b.ring.free()
	b.data.free()
}

// bytes is the first n bytes of a buffer.
func (b *bufferRing) bytes(id uint16, n int) []byte {
	start := int(id) * b.size
	return b.data[start : start+n : start+n]
}

// recycle gives back a buffer of which n bytes were used.
func (b *bufferRing) recycle(id uint16, n int) {
	if netio.PoisonBuffers.Load() {
		clear(b.bytes(id, n))
	}
	b.provide(id)
}

func (b *bufferRing) provide(id uint16) {
	e := &b.entries[int(b.tail)&(len(b.entries)-1)]
	e.addr, e.len, e.id = address(&b.data[int(id)*b.size]), uint32(b.size), id
	b.tail++
	// Go has no 16-bit atomics, so the tail is published with the id before it.
	word := field[atomic.Uint32](b.ring, uint32(unsafe.Offsetof(e.id)))
	word.Store(uint32(b.entries[0].id) | uint32(b.tail)<<16)
}
