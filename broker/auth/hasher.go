package auth

import (
	"slices"

	"millrace/netio"
)

// At most maxWaiting passwords wait for one Hasher. The second half of that room is
// kept for sources that have none waiting.
const maxWaiting = 1024

// A Hashing is one exchange's turn at a Hasher.
type Hashing struct {
	Exchange *Exchange
	Source   Source
	// Done runs on the loop once the exchange is decided.
	Done func()
}

// A Hasher runs Exchange.Hash in jobs. It has one job at a time, so that compression
// always has a worker and never waits behind a queue of passwords. Sources take turns.
type Hasher struct {
	loop    *netio.Loop
	job     netio.Job
	hashed  *Exchange // The job's, while there is one.
	running *Hashing  // Nil too if that was canceled.

	turns    []Source
	bySource map[Source][]*Hashing
	waiting  int
}

// NewHasher returns a Hasher for use on loop.
func NewHasher(loop *netio.Loop) *Hasher {
	h := &Hasher{loop: loop, bySource: map[Source][]*Hashing{}}
	h.job = netio.Job{Class: netio.Compute, Work: func() { h.hashed.Hash() }, Done: h.finished}
	return h
}

// Add queues x, or reports that there is no room.
func (h *Hasher) Add(x *Hashing) bool {
	queue := h.bySource[x.Source]
	if h.waiting >= maxWaiting || h.waiting >= maxWaiting/2 && len(queue) > 0 {
		return false
	}
	if len(queue) == 0 {
		h.turns = append(h.turns, x.Source)
	}
	h.bySource[x.Source] = append(queue, x)
	h.waiting++
	h.next()
	return true
}

// Cancel keeps x.Done from running. A worker may still have the exchange, which must
// not be touched again.
func (h *Hasher) Cancel(x *Hashing) {
	if h.running == x {
		h.running = nil
	} else if i := slices.Index(h.bySource[x.Source], x); i >= 0 && !h.remove(x.Source, i) {
		h.turns = slices.DeleteFunc(h.turns, func(s Source) bool { return s == x.Source })
	}
}

// remove takes one from a source's queue, and reports whether it has more.
func (h *Hasher) remove(source Source, i int) bool {
	h.waiting--
	queue := slices.Delete(h.bySource[source], i, i+1)
	if len(queue) == 0 {
		delete(h.bySource, source)
		return false
	}
	h.bySource[source] = queue
	return true
}

func (h *Hasher) next() {
	if h.hashed != nil || h.waiting == 0 {
		return
	}
	source := h.turns[0]
	h.running, h.turns = h.bySource[source][0], h.turns[1:]
	if h.remove(source, 0) {
		h.turns = append(h.turns, source)
	}
	h.hashed = h.running.Exchange
	h.loop.Go(&h.job)
}

func (h *Hasher) finished() {
	x := h.running
	h.running, h.hashed = nil, nil
	h.next()
	if x != nil {
		x.Done()
	}
}
