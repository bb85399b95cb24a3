package netio

import (
	"slices"
	"sync/atomic"
)

// A Task is a callback that can wait in one queue at a time: a loop's mailbox or
// its deferred list. It may be queued again once Run has started.
//
// A task is its own mailbox slot. So sending cannot fail or wait, an answer
// always has room, and a mailbox is bounded by whatever bounds the tasks' owners.
type Task struct {
	Run func()

	next   *Task
	queued bool // On a deferred list.
}

// Post runs t on l. It may be called from any goroutine, and what the caller
// wrote before is visible to t. Tasks from one sender run in the order sent.
func (l *Loop) Post(t *Task) {
	l.mailbox.push(t)
	l.wake()
}

// Send is Post for a caller on l: the recipient is woken once, at the end of
// this turn, however many tasks it was sent. A task sent to l itself runs in
// this turn.
func (l *Loop) Send(to *Loop, t *Task) {
	if to == l {
		l.Defer(t)
		return
	}
	to.mailbox.push(t)
	if !slices.Contains(l.toWake, to) {
		l.toWake = append(l.toWake, to)
	}
}

func (l *Loop) wakeRecipients() {
	for _, to := range l.toWake {
		to.wake()
	}
	l.toWake = l.toWake[:0]
}

func (l *Loop) wake() {
	if l.mailbox.asleep.CompareAndSwap(true, false) {
		l.driver.Wake()
	}
}

// A mailbox is a lock-free stack that many push to and one loop empties.
type mailbox struct {
	_      [64]byte // Other threads write here; keep them off the loop's cache lines.
	top    atomic.Pointer[Task]
	asleep atomic.Bool
	_      [64]byte
}

func (m *mailbox) push(t *Task) {
	for {
		t.next = m.top.Load()
		if m.top.CompareAndSwap(t.next, t) {
			return
		}
	}
}

func (m *mailbox) empty() bool { return m.top.Load() == nil }

// drain runs the tasks that are in the mailbox now, oldest first.
func (m *mailbox) drain() {
	if m.empty() {
		return
	}
	var oldest *Task
	for t := m.top.Swap(nil); t != nil; {
		t.next, oldest, t = oldest, t, t.next
	}
	for oldest != nil {
		t := oldest
		oldest, t.next = t.next, nil
		t.Run()
	}
}

type taskQueue struct{ head, tail *Task }

func (q *taskQueue) push(t *Task) {
	t.next, t.queued = nil, true
	if q.head == nil {
		q.head = t
	} else {
		q.tail.next = t
	}
	q.tail = t
}

func (q *taskQueue) pop() *Task {
	t := q.head
	if t != nil {
		q.head, t.next, t.queued = t.next, nil, false
	}
	return t
}
