package netio

import (
	"container/heap"
	"time"
)

// A Timer runs Fire once on the loop that set it. Embed it and reuse it.
type Timer struct {
	Fire func()

	when  time.Duration
	place int // One more than its index in the heap; zero when not set.
}

// Pending reports whether t is set and has not fired.
func (t *Timer) Pending() bool { return t.place != 0 }

// After sets t to fire in a later turn, once d has passed. It replaces an
// earlier setting.
func (l *Loop) After(t *Timer, d time.Duration) {
	const century = 100 * 365 * 24 * time.Hour // Keeps the sum from overflowing.
	t.when = l.mono + min(max(d, 1), century)
	if t.Pending() {
		heap.Fix(&l.timers, t.place-1)
	} else {
		heap.Push(&l.timers, t)
	}
}

// StopTimer keeps t from firing. A timer that is not set is left alone.
func (l *Loop) StopTimer(t *Timer) {
	if t.Pending() {
		heap.Remove(&l.timers, t.place-1)
	}
}

func (l *Loop) fireTimers() {
	for len(l.timers) > 0 && l.timers[0].when <= l.mono {
		t := l.timers[0]
		heap.Pop(&l.timers)
		t.Fire()
	}
}

func (l *Loop) untilNextTimer() time.Duration {
	if len(l.timers) == 0 {
		return Forever
	}
	return l.timers[0].when - l.mono
}

// timerHeap implements heap.Interface, soonest first.
type timerHeap []*Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].when < h[j].when }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.place = nil, 0
	*h = (*h)[:last]
	return t
}
