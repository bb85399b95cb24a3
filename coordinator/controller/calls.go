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

// calls takes a node's requests to whichever node leads, and brings back their answers.
type calls struct {
	controller *Controller

	list   []*call // In order of id.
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

// admit is place for a client's call.
func (cs *calls) admit(call *call) {
	switch c := cs.controller; {
	case len(call.Changes) > MaxChanges:
		call.refuse(metadata.Errorf(kerr.PolicyViolation, "a request may hold %d changes, not %d", MaxChanges, len(call.Changes)))
	case c.closed == nil && !c.serving:
		call.refuse(metadata.Errorf(kerr.NotController, "the controller is starting"))
	case cs.weight+call.weight > maxWaiting:
		call.refuse(errTooMany)
	default:
		cs.place(call)
	}
}

func (cs *calls) place(call *call) {
	c := cs.controller
	if c.closed != nil {
		call.refuse(c.closed)
		return
	}
	if err := checkFormat(c.quorum.Image(), call.Changes); err != nil {
		call.refuse(err)
		return
	}
	t := c.quorum.Timing()
	cs.lastID++
	call.id, call.to, call.deadline = cs.lastID, quorum.Nobody, c.ticks+max(t.Ticks(callTimeout), 2*t.Session+4*t.Election)
	cs.list, cs.weight = append(cs.list, call), cs.weight+call.weight
	c.poke()
}

// take removes those that match. What is done with them may then place others.
func (cs *calls) take(match func(*call) bool) (taken []*call) {
	cs.list = slices.DeleteFunc(cs.list, func(call *call) bool {
		ok := match(call)
		if ok {
			taken, cs.weight = append(taken, call), cs.weight-call.weight
		}
		return ok
	})
	return taken
}

func (cs *calls) refuse(err *metadata.Error, match func(*call) bool) {
	for _, call := range cs.take(match) {
		call.refuse(err)
	}
}

func anyCall(*call) bool { return true }

func unsent(call *call) bool { return call.to == quorum.Nobody }

// dispatch gives the leader the calls that nobody has.
func (cs *calls) dispatch() {
	c, leader := cs.controller, cs.controller.Leader()
	if c.closed != nil || leader == quorum.Nobody {
		return
	}
	for _, call := range cs.list {
		if unsent(call) && call.notBefore <= c.ticks && !cs.send(call, leader) {
			return
		}
	}
}

func (cs *calls) send(call *call, leader int32) (sent bool) {
	c := cs.controller
	if id := call.id; leader == c.cfg.Broker.ID {
		call.to = leader
		c.desk.serve(&pending{Request: call.Request, origin: leader, own: call.weight == 0, reply: func(a answer) { cs.answered(id, leader, a) }}, call.describe)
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

func (cs *calls) receiveAnswer(from int32, body []byte) error {
	id, a, err := decodeAnswer(body)
	if err == nil {
		cs.answered(id, from, a)
	}
	return err
}

func (cs *calls) answered(id uint64, from int32, a answer) {
	c := cs.controller
	i, ok := slices.BinarySearchFunc(cs.list, id, func(call *call, id uint64) int { return cmp.Compare(call.id, id) })
	if !ok || cs.list[i].to != from {
		return
	}
	switch call := cs.list[i]; {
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
func (cs *calls) deliver() {
	c, applied := cs.controller, cs.controller.quorum.Applied()
	for _, call := range cs.take(func(call *call) bool { return call.answer != nil && call.answer.index <= applied }) {
		call.finish(*call.answer)
	}
	if c.closed != nil {
		cs.refuse(c.closed, unsent)
	}
}

var errUnknownFate = metadata.Errorf(kerr.RequestTimedOut, "the controller did not answer; the change may or may not have been made")

// unlinked ends the calls whose answers would have come over a link.
func (cs *calls) unlinked(node int32) {
	for _, call := range cs.list {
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

func (cs *calls) leaderChanged(leader int32) {
	for _, call := range cs.list {
		if call.notBefore = 0; call.answer == nil && call.harmless() && call.to != leader {
			call.to = quorum.Nobody
		}
	}
}

func (cs *calls) expire(now int) {
	for _, call := range cs.take(func(call *call) bool { return call.deadline <= now }) {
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
