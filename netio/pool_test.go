package netio_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

func TestPoolBuffersAreAlignedAndCounted(t *testing.T) {
	pool := netio.NewPool(0)
	for n, capacity := range map[int]int{0: 4096, 1: 4096, 4096: 4096, 4097: 8192, 1 << 20: 1 << 20} {
		buf := pool.Get(n)
		if len(buf) != n || cap(buf) != capacity || pool.InUse() != capacity || netio.Capacity(n) != capacity {
			t.Errorf("Get(%d) has length %d and capacity %d, with %d in use", n, len(buf), cap(buf), pool.InUse())
		}
		if at := uintptr(unsafe.Pointer(unsafe.SliceData(buf))); at%netio.BlockSize != 0 {
			t.Errorf("Get(%d) is at %#x", n, at)
		}
		pool.Put(buf[:0])
		pool.Put(nil)
	}
}

// A buffer that was kept comes back poisoned, and a fresh one is zero.
func TestPoolKeepsNoMoreThanItsLimit(t *testing.T) {
	pool := netio.NewPool(netio.BlockSize)
	kept := func(buf []byte) bool { return bytes.Count(buf, []byte{0xdb}) == len(buf) }
	a, b := pool.Get(netio.BlockSize), pool.Get(netio.BlockSize)
	pool.Put(a)
	pool.Put(b)
	if a, b = pool.Get(netio.BlockSize), pool.Get(netio.BlockSize); !kept(a) || kept(b) {
		t.Fatalf("kept the first: %v, and the second: %v", kept(a), kept(b))
	}
	pool.Put(a)
	pool.Trim()
	if kept(pool.Get(netio.BlockSize)) {
		t.Fatal("kept a buffer through Trim")
	}
}

// "make kernels" runs this on larger pages.
func TestPoolMapsOnlyWholePages(t *testing.T) {
	defer netio.PoisonBuffers.Store(netio.PoisonBuffers.Swap(false))
	for size := netio.BlockSize; size <= 128<<10; size *= 2 {
		buf := netio.NewPool(0).Get(size)
		at := uintptr(unsafe.Pointer(&buf[0]))
		if mapped := unix.Munmap(buf) == nil; mapped != (size%os.Getpagesize() == 0) || at%netio.BlockSize != 0 {
			t.Errorf("a buffer of %d bytes is at %#x, and mapped: %v", size, at, mapped)
		}
	}
}

func TestHugeBufferIsMarkedForHugePages(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip(err)
	}
	defer netio.PoisonBuffers.Store(netio.PoisonBuffers.Swap(false))
	pool := netio.NewPool(0)
	buf := pool.GetHuge(4 << 20)
	defer pool.Put(buf)
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	_, mapping, _ := strings.Cut(string(maps), fmt.Sprintf("\n%x-", uintptr(unsafe.Pointer(&buf[0]))))
	_, flags, _ := strings.Cut(mapping, "VmFlags:")
	if flags, _, _ = strings.Cut(flags, "\n"); !slices.Contains(strings.Fields(flags), "hg") {
		t.Errorf("its mapping has the flags %q", flags)
	}
}
