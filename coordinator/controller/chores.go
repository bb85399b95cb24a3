package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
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

// storeDefaults stores those of a command line's settings.StoredOnly that the cluster lacks.
type storeDefaults struct{ Given settings.Values }

func (storeDefaults) subject(*metadata.Image) subject { return subject{} }

func (d storeDefaults) plan(p *planner) (metadata.Record, *metadata.Error) {
	stored, values := p.BrokerSettings(metadata.AllBrokers), settings.Values{}
	maps.Copy(values, d.Given)
	if maps.Copy(values, stored); len(values) == len(stored) {
		return nil, nil
	}
	return &metadata.SetBrokerSettings{Node: metadata.AllBrokers, Values: values}, nil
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

// register waits until this node has what the leader had when they met, since a broker
// is unfenced from its registration on.
func (c *Controller) register() {
	if c.registering || c.Leader() == quorum.Nobody || c.quorum.Seeking() != nil {
		return
	}
	if leader := c.quorum.Peer(c.Leader()); c.Leader() != c.cfg.Broker.ID {
		if c.catchUp == 0 && leader.Linked() {
			c.catchUp = leader.Status.Applied
		}
		if c.catchUp == 0 || c.quorum.Applied() < c.catchUp {
			return
		}
		leader.Ping()
	}
	c.registering, c.cfg.Broker.RaftID = true, c.quorum.RaftID()
	c.insist(c.registered, chore{c.cfg.Broker.Registration()}, storeDefaults{c.givenDefaults()})
}

func (c *Controller) givenDefaults() settings.Values {
	given := maps.Clone(c.cfg.Settings.Values())
	maps.DeleteFunc(given, func(name, _ string) bool { return !slices.Contains(settings.StoredOnly, name) })
	return given
}

func (c *Controller) registered(err *metadata.Error) {
	switch {
	case err != nil:
		c.fail(fmt.Errorf("the cluster refuses this node: %s", err.Reason))
	case !c.serving:
		c.fail(fmt.Errorf("another process has registered as node %d, or the node was removed, just as this one registered", c.cfg.Broker.ID))
	}
}

func (c *Controller) becomeReady() {
	if c.serving {
		return
	}
	c.serving = true
	c.view.waiting.Store(nil)
	given, stored := c.givenDefaults(), c.image.BrokerSettings(metadata.AllBrokers)
	for _, name := range given.Names() {
		if given[name] != stored[name] {
			c.cfg.Logger.Warn("the cluster's stored "+name+" wins over --set", "stored", stored[name], "given", given[name])
		}
	}
	c.cfg.Ready()
}

// ConfirmRemoved says, from any loop, that all of a node's files of a deleted topic
// are durably gone. The topic then leaves the image's Deleted. Saying so twice
// does no harm.
func (c *Controller) ConfirmRemoved(from *netio.Loop, node int32, topic metadata.TopicID) {
	from.Send(c.loop, &netio.Task{Run: func() { c.insist(nil, chore{&metadata.ConfirmRemoved{Node: node, ID: topic}}) }})
}
