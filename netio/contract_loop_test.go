package netio_test

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

func TestTimerWakesAnIdleLoopAndIsNeverEarly(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		const delay = 5 * time.Millisecond
		waited := make(chan time.Duration, 1)
		r.do(func() {
			set := r.loop.Elapsed()
			r.loop.After(&netio.Timer{Fire: func() { waited <- r.loop.Elapsed() - set }}, delay)
		})
		if got := await(r, waited); got < delay {
			r.Fatalf("fired after %v", got)
		}
	})
}

// One lost wake-up would stall the ball for good.
func TestLoopsWakeEachOther(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		loops := [2]*netio.Loop{r.loop, r.newLoop(netio.LoopConfig{Name: "other", Light: true})}
		hops, done := 0, make(chan bool, 1)
		var ball netio.Task
		ball.Run = func() {
			if hops++; hops == 500 {
				done <- true
				return
			}
			loops[(hops+1)%2].Send(loops[hops%2], &ball)
		}
		r.loop.Post(&ball)
		await(r, done)
	})
}

func TestDoneNeverRunsInsideSubmit(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		f := r.file("f", 0, []byte("x"))
		_, server := r.pair()
		for _, op := range []netio.Op{
			sendOp(server), sendFileOp(server, f, 0, 1), {Kind: netio.Connect},
			{Kind: netio.Write, File: f, Bufs: [][]byte{{1}}}, {Kind: netio.Read, File: f, Buf: []byte{0}},
		} {
			c := newCall(op)
			r.do(func() {
				if r.loop.Submit(&c.Op); len(c.results) > 0 || !c.InFlight() {
					r.Errorf("operation of kind %d ended at once", op.Kind)
				}
			})
			await(r, c.results)
		}
	})
}

func TestRandomDiffers(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		var a, b [16]byte
		r.sys.Random(a[:])
		r.sys.Random(b[:])
		if bytes.Equal(a[:], b[:]) {
			r.Fatalf("got %x twice", a)
		}
	})
}

func TestLoopRunsOnItsCPUs(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		var set unix.CPUSet
		r.must(unix.SchedGetaffinity(0, &set))
		cpu := 0
		for !set.IsSet(cpu) {
			cpu++
		}
		var err error
		r.on(r.newLoop(netio.LoopConfig{CPUs: []int{cpu}}), func() { runtime.Gosched(); err = unix.SchedGetaffinity(0, &set) })
		if err != nil || set.Count() != 1 || !set.IsSet(cpu) {
			r.Fatalf("the loop may run on %d CPUs (%v), want only CPU %d", set.Count(), err, cpu)
		}
		if _, err := r.sys.NewLoop(netio.LoopConfig{CPUs: []int{1 << 20}}); err == nil {
			r.Fatal("started a loop on a CPU that does not exist")
		}
	})
}
