package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
)

// callTimeout bounds a call's life in a cluster, unless elections are set to be slow.
const callTimeout = 5 * time.Second

// A call is a request on the node that was asked. It waits for a leader, then for the
// leader's answer, and then for this node's image to catch up with that.
type call struct {
	Request
	describe bool // It asks for a Quorum instead.
	// weight is its share of maxWaiting, and zero for the controller's own. Those may be
	// made twice, so they follow a new leader without waiting for the old one's answer.
	weight int
	done   func(answer)

	id                  uint64
	to                  int32 // Who has it, or Nobody.
	notBefore, deadline int   // In the controller's ticks.
	answer              *answer
}

// An answer is the leader's.
type answer struct {
	// retry says that the request was not proposed, or has lost its place in the log.
	retry bool
	// index is the entry that an image needs in order to show the outcomes.
	index    uint64
	outcomes []Outcome
	quorum   Quorum
	// err refuses the whole request.
	err *metadata.Error
}

// calls are in order of id.
type calls struct {
	list   []*call
	weight int
	lastID uint64
}

func (call *call) refuse(err *metadata.Error) { call.finish(answer{err: err}) }

func (call *call) finish(a answer) {
	if a.err != nil {
		a.outcomes = slices.Repeat([]Outcome{{Err: a.err}}, len(call.Changes))
	}
	call.done(a)
}

func (c *Controller) place(call *call) {
	if c.closed != nil {
		call.refuse(c.closed)
		return
	}
	if err := checkFormat(c.quorum.Image(), call.Changes); err != nil {
		call.refuse(err)
		return
	}
	t := c.quorum.Timing()
	c.calls.lastID++
	call.id, call.to, call.deadline = c.calls.lastID, quorum.Nobody, c.ticks+max(t.Ticks(callTimeout), 2*t.Session+4*t.Election)
	c.calls.list, c.calls.weight = append(c.calls.list, call), c.calls.weight+call.weight
	c.poke()
}

// takeCalls removes those that match. What is done with them may then place others.
func (c *Controller) takeCalls(match func(*call) bool) (taken []*call) {
	c.calls.list = slices.DeleteFunc(c.calls.list, func(call *call) bool {
		ok := match(call)
		if ok {
			taken, c.calls.weight = append(taken, call), c.calls.weight-call.weight
		}
		return ok
	})
	return taken
}

func (c *Controller) refuseCalls(err *metadata.Error, match func(*call) bool) {
	for _, call := range c.takeCalls(match) {
		call.refuse(err)
	}
}

func anyCall(*call) bool { return true }

func unsent(call *call) bool { return call.to == quorum.Nobody }

// dispatch gives the leader the calls that nobody has.
func (c *Controller) dispatch() {
	leader := c.Leader()
	if c.closed != nil || leader == quorum.Nobody {
		return
	}
	for _, call := range c.calls.list {
		if unsent(call) && call.notBefore <= c.ticks && !c.send(call, leader) {
			return
		}
	}
}

func (c *Controller) send(call *call, leader int32) (sent bool) {
	if id := call.id; leader == c.cfg.Broker.ID {
		call.to = leader
		c.serve(&pending{Request: call.Request, origin: leader, own: call.weight == 0, reply: func(a answer) { c.answered(id, leader, a) }}, call.describe)
		return true
	}
	p := c.quorum.Peer(leader)
	if !p.Live() {
		return false
	}
	body := encodeRequest(call, c.quorum.Term())
	if len(body) > link.MaxMessage {
		call.answer = &answer{err: errTooLarge}
	} else if !p.Send(link.Request, body) {
		return false
	}
	call.to = leader
	return true
}

func (c *Controller) receiveAnswer(from int32, body []byte) error {
	id, a, err := decodeAnswer(body)
	if err == nil {
		c.answered(id, from, a)
	}
	return err
}

func (c *Controller) answered(id uint64, from int32, a answer) {
	i, ok := slices.BinarySearchFunc(c.calls.list, id, func(call *call, id uint64) int { return cmp.Compare(call.id, id) })
	if !ok || c.calls.list[i].to != from {
		return
	}
	switch call := c.calls.list[i]; {
	case call.answer != nil:
	case a.retry:
		if call.to = quorum.Nobody; from == c.Leader() && !c.quorum.Alone() { // Asking again at once would spin.
			call.notBefore = c.ticks + 1
		}
	case a.err == nil && len(a.outcomes) != len(call.Changes):
		call.answer = &answer{err: errUnknownFate}
	default:
		call.answer = &a
	}
	c.poke()
}

// deliver ends the calls whose outcome the published image shows.
func (c *Controller) deliver() {
	applied := c.quorum.Applied()
	for _, call := range c.takeCalls(func(call *call) bool { return call.answer != nil && call.answer.index <= applied }) {
		call.finish(*call.answer)
	}
	if c.closed != nil {
		c.refuseCalls(c.closed, unsent)
	}
}

var errUnknownFate = metadata.Errorf(kerr.RequestTimedOut, "the controller did not answer; the change may or may not have been made")

// unlinked ends the calls whose answers would have come over a link.
func (c *Controller) unlinked(node int32) {
	for _, call := range c.calls.list {
		switch {
		case call.to != node || call.answer != nil:
		case call.harmless():
			call.to = quorum.Nobody
		default:
			call.answer = &answer{err: errUnknownFate}
		}
	}
}

// harmless reports whether a call may be made twice.
func (call *call) harmless() bool { return call.weight == 0 || call.describe || call.ValidateOnly }

func (c *Controller) leaderChanged() {
	for _, call := range c.calls.list {
		if call.notBefore = 0; call.answer == nil && call.harmless() && call.to != c.Leader() {
			call.to = quorum.Nobody
		}
	}
}

func (c *Controller) expireCalls() {
	for _, call := range c.takeCalls(func(call *call) bool { return call.deadline <= c.ticks }) {
		switch {
		case unsent(call):
			call.refuse(metadata.Errorf(kerr.RequestTimedOut, "the metadata quorum has no leader that this node can reach; nothing was changed"))
		case call.answer != nil:
			call.refuse(metadata.Errorf(kerr.RequestTimedOut, "the controller has answered, but this node's metadata lags; the change may have been made"))
		default:
			call.refuse(errUnknownFate)
		}
	}
}
