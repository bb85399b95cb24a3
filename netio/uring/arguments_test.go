package uring

import (
	"bytes"
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

// queue returns op's submission before the kernel has seen it.
func (r rig) queue(op *netio.Op) sqe {
	op.Done = func(_ int, err error) { must(r.t, err) }
	r.loop.Submit(op)
	r.fillRing()
	return r.ring.sqes[(r.ring.queued-1)&uint32(len(r.ring.sqes)-1)]
}

// wantMapped returns the offset of an address in the ring's own mapping.
func (r rig) wantMapped(what string, at uint64) uint32 {
	r.t.Helper()
	offset := at - address(unsafe.SliceData(r.ring.private))
	if offset >= uint64(len(r.ring.private)) {
		r.t.Fatalf("%s is in memory that Go may move or free", what)
	}
	return uint32(offset)
}

func TestKernelsArgumentsAreMapped(t *testing.T) {
	r := newRig(t, Config{})
	client, _ := r.pair()
	write := &netio.Op{Kind: netio.Write, File: r.file(2), Bufs: [][]byte{{1}, {2}}}
	send := &netio.Op{Kind: netio.Send, Sock: client, Bufs: [][]byte{{1}, {2}}}
	r.wantMapped("a write's list of buffers", r.queue(write).addr)
	header := field[msghdr](r.ring.private, r.wantMapped("a send's header", r.queue(send).addr))
	r.wantMapped("a send's list of buffers", header.iovecs)
	r.wantMapped("the wait's argument", address(r.ring.wait))
	r.wantMapped("the wait's timeout", r.ring.wait.timeout)
	r.runUntil(func() bool { return !write.InFlight() && !send.InFlight() })
}

func TestEachGatheredBufferIsHeld(t *testing.T) {
	r := newRig(t, Config{})
	write := &netio.Op{Kind: netio.Write, File: r.file(0)}
	var buffers []weak.Pointer[byte]
	for i := range 2*pinsPerPinner + 1 {
		write.Bufs = append(write.Bufs, make([]byte, 1<<16))
		buffers = append(buffers, weak.Make(&write.Bufs[i][0]))
	}
	r.queue(write)
	clear(write.Bufs)
	runtime.GC()
	for i, buffer := range buffers {
		if buffer.Value() == nil {
			t.Fatalf("buffer %d was collected while the kernel had it", i)
		}
	}
	for i, buffer := range buffers {
		write.Bufs[i] = unsafe.Slice(buffer.Value(), 1<<16)
	}
	r.runUntil(func() bool { return !write.InFlight() })
}

func TestOneTurnsListsOfBuffersMayOutgrowTheArena(t *testing.T) {
	const writes = 3 * arenaBytes / maxArgumentBytes
	r := newRig(t, Config{})
	f, done := r.file(0), 0
	var want []byte
	for i := range writes {
		write := &netio.Op{Kind: netio.Write, File: f, Pos: int64(len(want)), Done: func(_ int, err error) { must(t, err); done++ }}
		for range osfs.MaxBufs {
			write.Bufs, want = append(write.Bufs, []byte{byte(i)}), append(want, byte(i))
		}
		r.loop.Submit(write)
	}
	r.betweenTurns(0)
	r.runUntil(func() bool { return done == writes })
	got := make([]byte, len(want))
	if _, err := f.ReadAt(got, 0); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("a write stored another's bytes: %v", err)
	}
}
