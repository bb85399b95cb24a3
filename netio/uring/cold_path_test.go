package uring

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

// A commit's latency cannot be asserted. These tests close each way by which a cold read could add to it.

func TestReadOutsideTheColdLaneMayNotWaitForTheDisk(t *testing.T) {
	r := newRig(t, Config{})
	read := &netio.Op{Kind: netio.Read, File: r.file(1), Buf: make([]byte, 1)}
	if e := r.queue(read); e.opFlags&unix.RWF_NOWAIT == 0 {
		t.Error("the read may take a worker outside the lane")
	}
	r.runUntil(func() bool { return !read.InFlight() })
}

func TestLoopDoesNotSendBytesThatMayBeCold(t *testing.T) {
	r := newRig(t, Config{NoCachestat: true})
	_, server := r.pair()
	if r.run(netio.Op{Kind: netio.SendFile, Sock: server, File: r.file(100), Len: 100}); r.cold.began == 0 {
		t.Fatal("the bytes did not pass through the cold lane")
	}
}

func TestFullColdLaneLeavesMostWorkersToCommits(t *testing.T) {
	runtime.LockOSThread() // The limits are a thread's.
	r := newRig(t, Config{})
	var limits [2]uint32 // Zeros only ask.
	must(t, r.ring.register(registerMaxWorkers, unsafe.Pointer(&limits), uintptr(len(limits))))
	if limits[0] < minWorkers {
		t.Fatalf("the ring has only %d workers", limits[0])
	}
}
