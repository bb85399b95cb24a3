package controller

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

const choreRetry = 250 * time.Millisecond

// A chore is a change that a node itself needs. It passes the clients' bound by.
type chore struct{ record metadata.Record }

func (chore) subject(*metadata.Image) subject { return subject{} }

func (c chore) plan(p *planner) (metadata.Record, *metadata.Error) {
	if r, ok := c.record.(*metadata.RegisterBroker); ok {
		return r, checkListeners(&p.Image, r)
	}
	return c.record, nil
}

// chores sees each one through, whatever the leader's troubles.
type chores struct {
	controller *Controller

	waiting []*call // They have met a full disk, or no leader.
	retry   netio.Timer
}

// insist submits chores until the leader has decided on them, then calls done, unless
// nil, with the first one's outcome. If the controller closes first, it calls nothing.
func (ch *chores) insist(done func(*metadata.Error), changes ...Change) {
	c, again := ch.controller, &call{Request: Request{Changes: changes}}
	again.done = func(a answer) {
		switch err := a.outcomes[0].Err; {
		case c.closed != nil:
		case err != nil && (errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.RequestTimedOut)):
			if ch.waiting = append(ch.waiting, again); !ch.retry.Pending() {
				c.loop.After(&ch.retry, choreRetry)
			}
		case done != nil:
			done(err)
		}
	}
	c.calls.place(new(*again))
}

func (ch *chores) placeAgain() {
	waiting := ch.waiting
	ch.waiting = nil
	for _, again := range waiting {
		ch.controller.calls.place(new(*again))
	}
}

// ConfirmRemoved says, from any loop, that all of a node's files of a deleted topic
// are durably gone. The topic then leaves the image's Deleted. Saying so twice
// does no harm.
func (c *Controller) ConfirmRemoved(from *netio.Loop, node int32, topic metadata.TopicID) {
	from.Send(c.loop, &netio.Task{Run: func() { c.chores.insist(nil, chore{&metadata.ConfirmRemoved{Node: node, ID: topic}}) }})
}
