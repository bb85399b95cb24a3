package simio_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
)

func TestKilledJobIsUnwoundWithoutTouchingTheDisk(t *testing.T) {
	r := newRig(t, 1)
	r.create("/keep", 0)
	r.KillAtStep(r.Steps() + 1)
	var deferred error
	r.await(r.spawn(func(fsys netio.FS) error {
		defer func() { deferred = fsys.Remove("/keep") }()
		err := fsys.Mkdir("/dir")
		t.Error("the job went on after its process died")
		return err
	}))
	if names, _ := r.FS().List("/"); deferred == nil || len(names) != 1 || names[0] != "keep" {
		t.Errorf("the deferred call got %v and the disk holds %q", deferred, names)
	}
}

func TestLockEndsWithItsProcess(t *testing.T) {
	r := newRig(t, 1)
	lock := func() error {
		f := r.create("/lock", 0)
		return r.job(func(netio.FS) error { return f.Lock() })
	}
	r.must(lock())
	if err := lock(); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Errorf("the second lock got %v", err)
	}
	r.Kill()
	r.boot()
	r.must(lock())
}

func TestClockJumpMovesNoTimer(t *testing.T) {
	r := newRig(t, 1)
	start, res := r.Now(), &result{}
	timer := &netio.Timer{Fire: func() { res.done = true }}
	r.loop.Post(&netio.Task{Run: func() { r.loop.After(timer, time.Minute) }})
	r.w.After(time.Second, func() { r.JumpClock(-time.Hour) })
	r.await(res)
	if mono, wall := r.loop.Elapsed().Round(time.Second), r.loop.Now().Sub(start).Round(time.Second); mono != time.Minute || wall != -59*time.Minute {
		t.Errorf("the timer fired at %v, with the wall clock at %v", mono, wall)
	}
}

func TestSameSeedGivesSameTrace(t *testing.T) {
	trace := func(seed uint64) uint64 {
		r := newRig(t, seed)
		r.must(r.do(write(r.create("/f", 0), 0, "abc")))
		r.PowerCut()
		r.boot()
		l := connect(r)
		l.client.submit(l.send(sectors("abcdef")))
		l.readAll(6 * 512)
		return r.w.TraceHash()
	}
	if first, again, other := trace(1), trace(1), trace(2); first != again || first == other {
		t.Errorf("seed 1 gave %x and %x, seed 2 gave %x", first, again, other)
	}
}

func TestMisusePanics(t *testing.T) {
	for text, misuse := range map[string]func(*rig){
		"outside a job": func(r *rig) { _ = r.sys.FS().Mkdir("/dir") },
		"misaligned":    func(r *rig) { _ = r.do(write(r.create("/f", netio.Direct), 0, "a")) },
		"operations in flight": func(r *rig) {
			f := r.create("/f", 0)
			r.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
			r.submit(sync(f))
			_ = r.job(func(netio.FS) error { return f.Close() })
		},
		"after it was closed": func(r *rig) {
			f := r.create("/f", 0)
			r.must(r.job(func(netio.FS) error { return f.Close() }))
			_ = r.do(sync(f))
		},
		"closed with an operation": func(r *rig) {
			l := connect(r)
			r.submit(&netio.Op{Kind: netio.Recv, Sock: l.serverSock})
			r.w.RunFor(time.Second)
			r.sys.CloseSocket(l.serverSock)
		},
		"two operations": func(r *rig) {
			l := connect(r)
			l.client.submit(l.send(sectors("a")))
			_ = l.client.do(l.send(sectors("b")))
		},
		"is not open": func(r *rig) {
			l := connect(r)
			r.sys.CloseSocket(l.serverSock)
			_ = r.do(&netio.Op{Kind: netio.Recv, Sock: l.serverSock})
		},
	} {
		wantPanic(t, text, func() { misuse(newRig(t, 1)) })
	}
}

func TestDirectWriteCanOutliveItsProcess(t *testing.T) {
	story := func(mode netio.OpenMode) func(*rig) string {
		return func(r *rig) string {
			block := func(letter string) *netio.Op {
				buf := make([]byte, netio.BlockSize)
				copy(buf, letter)
				return &netio.Op{Kind: netio.Write, Flags: netio.Durable, File: r.create("/f", mode), Bufs: [][]byte{buf}}
			}
			old, stall := block("a"), r.Inject(simio.Fault{Ops: simio.Write, Stall: true})
			r.submit(old)
			r.w.RunFor(time.Second)
			r.Kill()
			stall.Lift()
			r.boot()
			r.must(r.do(block("b")))
			return r.letters("/f")[:1]
		}
	}
	wantOutcomes(t, story(netio.Direct), "a", "b")
	wantOutcomes(t, story(netio.Direct|netio.Sole), "b")
}
