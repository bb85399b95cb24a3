package netio

import (
	"math/bits"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A Pool hands out buffers for IO on one loop. They are mapped outside the Go
// heap, so the kernel may hold them, the collector does not pace itself by them,
// and they are aligned for Direct files. The Pool counts; its user sets limits.
type Pool struct {
	free      [bits.UintSize][][]byte // By log2 of capacity.
	inUse     int
	idle      int
	idleLimit int
}

// PoisonBuffers makes every Pool overwrite the buffers that come back, so that a
// use after Put shows, and take them from the heap, where the race detector sees
// them and a simulated crash does not leak them. Tests set it.
var PoisonBuffers atomic.Bool

// NewPool returns a Pool that keeps up to idleLimit bytes for reuse.
func NewPool(idleLimit int) *Pool { return &Pool{idleLimit: idleLimit} }

// Capacity is the memory that Get takes for n bytes.
func Capacity(n int) int { return 1 << bits.Len(uint(max(n, BlockSize)-1)) }

// Get returns a buffer of length n. It holds zeros unless the Pool has had it before.
func (p *Pool) Get(n int) []byte {
	size := Capacity(n)
	p.inUse += size
	free := &p.free[bits.TrailingZeros(uint(size))]
	if last := len(*free) - 1; last >= 0 {
		buf := (*free)[last]
		*free = (*free)[:last]
		p.idle -= size
		return buf[:n]
	}
	// A mapping takes whole pages, which on arm64 can be 64 KiB.
	if size >= os.Getpagesize() && !PoisonBuffers.Load() {
		if buf, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err == nil {
			return buf[:n]
		}
	}
	return make([]byte, n, size) // The heap aligns a power of two just as well.
}

// GetHuge is Get for a large buffer that is kept for good and written to a device from. It
// asks for huge pages, so that a direct write pins one page and is one piece of DMA.
func (p *Pool) GetHuge(n int) []byte {
	buf := p.Get(n)
	if !PoisonBuffers.Load() {
		_ = unix.Madvise(buf, unix.MADV_HUGEPAGE) // Small pages do as well, only slower.
	}
	return buf
}

// Put takes back a buffer from Get, at any length. It ignores nil.
func (p *Pool) Put(buf []byte) {
	if buf == nil {
		return
	}
	buf = buf[:cap(buf)]
	p.inUse -= len(buf)
	if PoisonBuffers.Load() {
		buf[0] = 0xdb
		for filled := 1; filled < len(buf); filled *= 2 {
			copy(buf[filled:], buf[:filled])
		}
	}
	if p.idle+len(buf) > p.idleLimit {
		unmap(buf)
		return
	}
	class := bits.TrailingZeros(uint(len(buf)))
	p.free[class] = append(p.free[class], buf)
	p.idle += len(buf)
}

// InUse is the capacity of the buffers that are out.
func (p *Pool) InUse() int { return p.inUse }

// Trim returns the idle buffers to the system.
func (p *Pool) Trim() {
	for class, free := range p.free {
		for _, buf := range free {
			unmap(buf)
		}
		p.free[class] = nil
	}
	p.idle = 0
}

// unmap frees a mapped buffer. For one from the heap it does nothing.
func unmap(buf []byte) { _ = unix.Munmap(buf) }
