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

// chores holds those that met a full disk, or no leader.
type chores struct {
	waiting []*call
	retry   netio.Timer
}

// insist submits chores until the leader has decided on them, then calls done, unless
// nil, with the first one's outcome. If the controller closes first, it calls nothing.
func (c *Controller) insist(done func(*metadata.Error), changes ...Change) {
	again := &call{Request: Request{Changes: changes}}
	again.done = func(a answer) {
		switch err := a.outcomes[0].Err; {
		case c.closed != nil:
		case err != nil && (errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.RequestTimedOut)):
			if c.chores.waiting = append(c.chores.waiting, again); !c.chores.retry.Pending() {
				c.loop.After(&c.chores.retry, choreRetry)
			}
		case done != nil:
			done(err)
		}
	}
	c.place(new(*again))
}

func (c *Controller) retryChores() {
	waiting := c.chores.waiting
	c.chores.waiting = nil
	for _, again := range waiting {
		c.place(new(*again))
	}
}

// ConfirmRemoved says, from any loop, that all of a node's files of a deleted topic
// are durably gone. The topic then leaves the image's Deleted. Saying so twice
// does no harm.
func (c *Controller) ConfirmRemoved(from *netio.Loop, node int32, topic metadata.TopicID) {
	from.Send(c.loop, &netio.Task{Run: func() { c.insist(nil, chore{&metadata.ConfirmRemoved{Node: node, ID: topic}}) }})
}
