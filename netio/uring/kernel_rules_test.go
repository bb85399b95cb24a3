package uring

import (
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

// submitToKernel submits op, and returns once the kernel has it.
func (r rig) submitToKernel(op *netio.Op) {
	r.loop.Submit(op)
	r.betweenTurns(0)
}

func (r rig) sendByte(sock netio.Socket) {
	r.run(netio.Op{Kind: netio.Send, Sock: sock, Bufs: [][]byte{{1}}})
}

// The collector cannot see the kernel's pointer, so the slot must hold one of its own.
func TestBufferIsHeldUntilItsCompletion(t *testing.T) {
	r := newRig(t, Config{})
	client, server := r.pair()
	recv := &netio.Op{Kind: netio.Recv, Sock: server, Buf: make([]byte, 1<<16), Done: func(_ int, err error) { must(t, err) }}
	buffer := weak.Make(&recv.Buf[0])
	r.submitToKernel(recv)
	recv.Buf = nil
	if runtime.GC(); buffer.Value() == nil {
		t.Fatal("the buffer was collected while the kernel had it")
	}
	r.sendByte(client)
	r.runUntil(func() bool { return !recv.InFlight() })
	if runtime.GC(); buffer.Value() != nil {
		t.Fatal("the buffer is still held after its completion")
	}
}

func TestLateCancellationSparesTheSlotsNextOperation(t *testing.T) {
	r := newRig(t, Config{})
	client, server := r.pair()
	recv := &netio.Op{Kind: netio.Recv, Sock: server, Done: func(_ int, err error) { must(t, err) }}
	r.submitToKernel(recv)
	s := r.table.slots[recv.Slot]
	late := s.userData()
	_, err := unix.Write(int(client), []byte{1})
	must(t, err)
	r.runUntil(func() bool { return !recv.InFlight() })

	if r.submitToKernel(recv); recv.Slot != s.index {
		t.Fatalf("the next operation has slot %d, not %d", recv.Slot, s.index)
	}
	if s.userData() == late {
		t.Fatalf("both operations have the user data %#x", late)
	}
	r.cancels = append(r.cancels, late)
	r.betweenTurns(0)
	r.sendByte(client)
	r.runUntil(func() bool { return !recv.InFlight() })
}

func TestOneTurnReapsCompletionsThatOverflowed(t *testing.T) {
	const entries, ops = 2, 10 * 2 * completionsPerEntry
	r := newRig(t, Config{Entries: entries})
	client, _ := r.pair()
	done := 0
	for range ops {
		r.loop.Submit(&netio.Op{Kind: netio.Send, Sock: client, Bufs: [][]byte{{1}}, Done: func(int, error) { done++ }})
	}
	r.betweenTurns(0) // A send for which the socket has room completes as it is submitted.
	if r.Reap(); done != ops {
		t.Fatalf("%d of %d completions were reaped", done, ops)
	}
}

// Otherwise the loop would keep its processor, and the collector would have to wait for it.
func TestSchedulerKnowsThatASleepingLoopIsInTheKernel(t *testing.T) {
	r := newRig(t, Config{OwnProcessors: true})
	var seen atomic.Bool
	var watcher sync.WaitGroup
	defer watcher.Wait()
	deadline := time.Now().Add(10 * time.Second)
	watcher.Go(func() {
		defer r.Wake()
		for stacks := make([]byte, 1<<20); !seen.Load() && time.Now().Before(deadline); {
			time.Sleep(3 * gripTime) // Looking interrupts the loop, which then counts as busy.
			seen.Store(inRingCall.Match(stacks[:runtime.Stack(stacks, true)]))
		}
	})
	for !seen.Load() {
		if time.Now().After(deadline) {
			t.Fatal("the loop was never seen in a system call")
		}
		r.loop.Turn()
		r.betweenTurns(100 * time.Millisecond)
	}
}

var inRingCall = regexp.MustCompile(`\[syscall.*\n(.+\n)*.*\(\*ring\)\.enter`)

func TestDurableWriteNarrowsTheColdLane(t *testing.T) {
	r := newRig(t, Config{})
	f := r.file(1)
	if r.run(netio.Op{Kind: netio.Write, File: f, Bufs: [][]byte{{1}}}); r.cold.committingUntil != 0 {
		t.Fatal("a plain write counts as a commit")
	}
	if r.run(netio.Op{Kind: netio.Write, Flags: netio.Durable, File: f, Bufs: [][]byte{{1}}}); r.cold.committingUntil == 0 {
		t.Fatal("the cold lane did not hear of a commit")
	}
}
