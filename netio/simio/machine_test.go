package simio_test

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"millrace/netio"
)

func TestEventsRunInOrderOfTime(t *testing.T) {
	w := newRig(t, 1).w
	var ran []time.Duration
	for i := range 500 {
		at := time.Duration(w.Rand().IntN(50)) * time.Second
		w.After(at, func() { ran = append(ran, at+time.Duration(i)) })
	}
	if w.RunFor(time.Minute); len(ran) != 500 || !slices.IsSorted(ran) {
		t.Errorf("the events ran in the order %v", ran)
	}
}

func TestPausedProcessDoesNothingUntilResumed(t *testing.T) {
	l := connect(newRig(t, 1))
	received := l.recv(make([]byte, 1))
	l.server.Pause()
	l.client.must(l.client.do(l.send([]byte("a"))))
	if l.server.w.RunFor(time.Minute); received.done {
		t.Fatal("a paused process received")
	}
	l.server.Resume()
	l.server.must(l.server.await(received).err)
}

func TestWipeLeavesAnEmptyDisk(t *testing.T) {
	r := newRig(t, 1)
	r.create("/f", 0)
	r.Wipe()
	if got := r.letters("/f"); got != "missing" {
		t.Errorf("the file holds %q", got)
	}
}

func TestRotOutlastsAPowerCutAndSyncsNothing(t *testing.T) {
	wantOutcomes(t, func(r *rig) string {
		f := r.create("/f", 0)
		r.put(f, 0, "aa")
		r.must(r.do(sync(f)))
		r.put(f, 1, "b")
		r.must(r.Rot("/f", 0, 'a'^'c'))
		r.PowerCut()
		return r.letters("/f")
	}, "ca", "cb")
}

func TestMachineWithoutPowerRefusesNobody(t *testing.T) {
	l := connect(newRig(t, 1))
	l.server.PowerCut()
	dialled := l.client.submit(&netio.Op{Kind: netio.Connect, Addr: netip.AddrPortFrom(l.server.Addr(), 1)})
	if l.client.w.RunFor(time.Minute); dialled.done {
		t.Fatalf("the caller got %v", dialled.err)
	}
	l.server.boot()
	if err := l.client.await(dialled).err; !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("after the boot it got %v", err)
	}
}

func TestDelayLastsUntilItsRouteIsMended(t *testing.T) {
	l := connect(newRig(t, 1))
	w := l.server.w
	trip := func() time.Duration {
		began := w.Elapsed()
		l.client.submit(l.send([]byte("a")))
		l.readAll(1)
		return (w.Elapsed() - began).Truncate(time.Second)
	}
	w.Delay(l.client.Machine, l.server.Machine, time.Second)
	w.Mend(l.server.Machine, l.client.Machine)
	slow := trip()
	w.Mend(l.client.Machine, l.server.Machine)
	if fast := trip(); slow != time.Second || fast != 0 {
		t.Errorf("the trips took %v and %v", slow, fast)
	}
}
