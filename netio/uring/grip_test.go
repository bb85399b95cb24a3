package uring

import (
	"runtime"
	"testing"
	"time"

	"millrace/netio"
)

func TestOnlyABusyLoopKeepsItsProcessor(t *testing.T) {
	g := grip{allowed: true}
	now := time.Hour
	for _, step := range []struct {
		after time.Duration
		holds bool
	}{{0, false}, {time.Microsecond, true}, {gripTime - 1, true}, {gripTime, false}, {0, true}} {
		if now += step.after; g.holds(now) != step.holds {
			t.Errorf("after %v, it holds: %v", step.after, !step.holds)
		}
	}
	if new(grip).holds(0) {
		t.Error("a loop that has no processor of its own holds one")
	}
}

// Even with no processor to spare, the collector and other goroutines get past a loop that holds one.
func TestGripLeavesRoomForOthers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	sys, err := New(Config{OwnProcessors: true})
	if err != nil {
		t.Skip(err)
	}
	loop, err := sys.NewLoop(netio.LoopConfig{})
	must(t, err)
	var tick netio.Timer
	ticks := make(chan struct{}, 1)
	tick.Fire = func() {
		select {
		case ticks <- struct{}{}:
		default:
		}
		loop.After(&tick, gripTime/10)
	}
	loop.Post(&netio.Task{Run: tick.Fire})
	for range 5 {
		runtime.GC()
		select {
		case <-ticks:
		case <-time.After(time.Minute):
			t.Fatal("the loop stopped turning")
		}
	}
	loop.Post(&netio.Task{Run: loop.Stop})
	must(t, sys.Close())
}
