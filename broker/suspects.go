package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"millrace/netio"
)

// suspects are the brokers that this node has just lost touch with, and that its image
// does not yet show as fenced. They are kept on the control loop.
//
// A client whose leader or coordinator has died asks for another at once. If the answer still names
// that node, some clients do not ask again for five seconds. So such an answer waits
// for the verdict: the fence, the link's return, or the end of the time that a fence can take.
type suspects struct {
	node    *Node
	missing []absence
	held    []heldAnswer
	timer   netio.Timer
	stopped bool

	current atomic.Pointer[[]int32] // For the shards; nil while there are none.
}

type absence struct {
	node  int32
	until time.Duration // The end of the suspicion.
}

type heldAnswer struct {
	suspect int32
	loop    *netio.Loop
	resume  func()
}

func (s *suspects) init(n *Node) { s.node, s.timer.Fire = n, s.review }

// setMissing takes the members that the controller has no working link to.
func (s *suspects) setMissing(nodes []int32) {
	quorum := &s.node.limits.Quorum
	s.missing = slices.DeleteFunc(s.missing, func(a absence) bool { return !slices.Contains(nodes, a.node) })
	for _, node := range nodes {
		if !slices.ContainsFunc(s.missing, func(a absence) bool { return a.node == node }) {
			s.missing = append(s.missing, absence{node, s.node.control.Elapsed() + quorum.Session + 2*quorum.Election})
		}
	}
	s.review()
}

// review is called whenever a verdict may have come.
func (s *suspects) review() {
	loop, image := s.node.control, s.node.image.Load()
	var nodes []int32
	loop.StopTimer(&s.timer)
	for _, a := range slices.Backward(s.missing) { // The earliest end is set last.
		if left := a.until - loop.Elapsed(); left > 0 && !s.stopped && image != nil && live(image, a.node) {
			nodes = append(nodes, a.node)
			loop.After(&s.timer, left)
		}
	}
	if nodes == nil {
		s.current.Store(nil)
	} else {
		s.current.Store(&nodes)
	}
	s.held = slices.DeleteFunc(s.held, func(h heldAnswer) bool {
		if slices.Contains(nodes, h.suspect) {
			return false
		}
		loop.Send(h.loop, &netio.Task{Run: h.resume})
		return true
	})
}

func (s *suspects) stop() {
	s.stopped = true
	s.review()
}

// includes may be called from any loop.
func (s *suspects) includes(node int32) bool {
	nodes := s.current.Load()
	return nodes != nil && slices.Contains(*nodes, node)
}

// await runs resume on the caller's loop once a node is suspect no more.
func (s *suspects) await(from *netio.Loop, node int32, resume func()) {
	from.Send(s.node.control, &netio.Task{Run: func() {
		if s.includes(node) {
			s.held = append(s.held, heldAnswer{node, from, resume})
		} else {
			s.node.control.Send(from, &netio.Task{Run: resume})
		}
	}})
}
