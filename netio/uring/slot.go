package uring

import "millrace/netio"

// A step is what a slot asks of the ring next, or has asked.
type step uint8

const (
	stepDirect   step = iota // The operation itself.
	stepCold                 // A read that holds a place in the cold lane.
	stepBlocking             // A Write for one of the kernel's workers, which may wait for the device.
	stepPoll                 // A wait for the socket, after which the attempt starts over.
)

// A slot is one attempt at an Op.
type slot struct {
	op       *netio.Op // Nil while the slot is free.
	index    uint32
	gen      uint32 // Counts submissions, so that a late cancellation hits no other.
	step     step
	canceled bool
	warmed   int          // Bytes that the cold lane just read for a SendFile.
	dialing  netio.Socket // A Connect's socket.

	n   int // The outcome, while the slot is finished.
	err error

	queue      *queue // Nil while the kernel has the slot.
	prev, next *slot

	pins *pinner
}

func (s *slot) userData() uint64 { return uint64(s.gen)<<32 | uint64(s.index) }

// A table holds the slots. It grows to the most operations ever in flight.
type table struct {
	slots []*slot
	free  []*slot
}

func (t *table) acquire(op *netio.Op) *slot {
	if len(t.free) == 0 {
		s := &slot{index: uint32(len(t.slots))}
		t.slots, t.free = append(t.slots, s), append(t.free, s)
	}
	last := len(t.free) - 1
	s := t.free[last]
	t.free = t.free[:last]
	s.op, op.Slot = op, s.index
	return s
}

func (t *table) release(s *slot) {
	*s = slot{index: s.index, gen: s.gen}
	t.free = append(t.free, s)
}

// A queue is a first-in first-out list of slots, from which any can be removed.
type queue struct {
	head, tail *slot
	len        int
}

func (q *queue) push(s *slot) {
	s.queue, s.prev, s.next = q, q.tail, nil
	if q.tail == nil {
		q.head = s
	} else {
		q.tail.next = s
	}
	q.tail = s
	q.len++
}

func (q *queue) pop() *slot {
	s := q.head
	q.remove(s)
	return s
}

func (q *queue) remove(s *slot) {
	if s.prev == nil {
		q.head = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		q.tail = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.queue, s.prev, s.next = nil, nil, nil
	q.len--
}
