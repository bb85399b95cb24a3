package controller

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
)

const choreRetry = time.Second

// A chore is a change that the node itself needs. It passes the clients' bound by.
type chore func(*planner) metadata.Record

func (chore) subject(*metadata.Image) subject { return subject{} }

func (c chore) plan(p *planner) (metadata.Record, *metadata.Error) { return c(p), nil }

// chores holds those that met a full disk.
type chores struct {
	waiting []*pending
	retry   netio.Timer
}

// insist submits chores until the disk takes them, then calls done with the first
// one's outcome. If the controller closes first, it calls nothing.
func (c *Controller) insist(done func(*metadata.Error), changes ...Change) {
	p := &pending{Request: Request{Changes: changes}}
	p.done = func(outcomes []Outcome) {
		switch err := outcomes[0].Err; {
		case c.closed != nil:
		case err != nil && errors.Is(err, kerr.KafkaStorageError):
			c.chores.waiting = append(c.chores.waiting, p)
			c.loop.After(&c.chores.retry, choreRetry)
		default:
			done(err)
		}
	}
	c.enqueue(p)
}

func (c *Controller) retryChores() {
	waiting := c.chores.waiting
	c.chores.waiting = nil
	for _, p := range waiting {
		c.enqueue(p)
	}
}

func (c *Controller) register() {
	c.insist(c.registered, chore(c.planRegistration), chore(c.planMinInSync))
}

func (c *Controller) planRegistration(*planner) metadata.Record {
	b := c.cfg.Broker
	return &metadata.RegisterBroker{ID: b.ID, Endpoints: b.Endpoints, Rack: cmp.Or(b.Rack, c.limits.Rack)}
}

// planMinInSync stores the command line's minimum ISR, if the cluster has none.
func (c *Controller) planMinInSync(p *planner) metadata.Record {
	given, stored := c.cfg.Settings.Values()[settings.MinInSync], p.BrokerSettings(metadata.AllBrokers)
	if given == "" {
		return nil
	}
	if inForce, ok := stored[settings.MinInSync]; ok {
		if inForce != given {
			c.cfg.Logger.Warn("the cluster's stored "+settings.MinInSync+" wins over --set", "stored", inForce, "given", given)
		}
		return nil
	}
	values := settings.Values{settings.MinInSync: given}
	maps.Copy(values, stored)
	return &metadata.SetBrokerSettings{Node: metadata.AllBrokers, Values: values}
}

func (c *Controller) registered(err *metadata.Error) {
	if err != nil {
		c.fail(err)
		return
	}
	c.serving = true
	c.cfg.Publish(c.image)
	c.cfg.Ready()
}

// ConfirmRemoved says, from any loop, that all of a node's files of a deleted topic
// are durably gone. The topic then leaves the image's Deleted. Saying so twice
// does no harm.
func (c *Controller) ConfirmRemoved(from *netio.Loop, node int32, topic metadata.TopicID) {
	confirm := chore(func(*planner) metadata.Record { return &metadata.ConfirmRemoved{Node: node, ID: topic} })
	from.Send(c.loop, &netio.Task{Run: func() { c.insist(func(*metadata.Error) {}, confirm) }})
}
