package simio

import "time"

type event struct {
	at    time.Duration
	seq   uint64
	owner *Process
	run   func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.seq < other.seq
}

// An eventHeap orders events by time and then by order of scheduling. It is written
// out because container/heap would allocate each event, and a run is little else.
type eventHeap []event

func (h *eventHeap) push(e event) {
	*h = append(*h, e)
	events, i := *h, len(*h)-1
	for ; i > 0 && e.before(&events[(i-1)/2]); i = (i - 1) / 2 {
		events[i] = events[(i-1)/2]
	}
	events[i] = e
}

func (h *eventHeap) pop() event {
	events, last := *h, len(*h)-1
	first, moved, i := events[0], events[last], 0
	for child := 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && events[child+1].before(&events[child]) {
			child++
		}
		if moved.before(&events[child]) {
			break
		}
		events[i] = events[child]
	}
	events[i], events[last] = moved, event{}
	*h = events[:last]
	return first
}
