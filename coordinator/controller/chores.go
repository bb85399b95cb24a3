package controller

import (
	"errors"
	"fmt"
	"maps"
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

func (c chore) plan(*planner) (metadata.Record, *metadata.Error) { return c.record, nil }

// defaultMinInSync stores a command line's minimum ISR, if the cluster has none.
type defaultMinInSync struct{ Value string }

func (defaultMinInSync) subject(*metadata.Image) subject { return subject{} }

func (d defaultMinInSync) plan(p *planner) (metadata.Record, *metadata.Error) {
	stored := p.BrokerSettings(metadata.AllBrokers)
	if stored[settings.MinInSync] != "" {
		return nil, nil
	}
	values := settings.Values{settings.MinInSync: d.Value}
	maps.Copy(values, stored)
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
	if c.registering || c.Leader() == quorum.Nobody {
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
	changes := []Change{chore{c.cfg.Broker.Registration()}}
	if given := c.givenMinInSync(); given != "" {
		changes = append(changes, defaultMinInSync{given})
	}
	c.insist(c.registered, changes...)
}

func (c *Controller) givenMinInSync() string { return c.cfg.Settings.Values()[settings.MinInSync] }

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
	given, stored := c.givenMinInSync(), c.image.BrokerSettings(metadata.AllBrokers)[settings.MinInSync]
	if given != "" && given != stored {
		c.cfg.Logger.Warn("the cluster's stored "+settings.MinInSync+" wins over --set", "stored", stored, "given", given)
	}
	c.cfg.Ready()
}

// ConfirmRemoved says, from any loop, that all of a node's files of a deleted topic
// are durably gone. The topic then leaves the image's Deleted. Saying so twice
// does no harm.
func (c *Controller) ConfirmRemoved(from *netio.Loop, node int32, topic metadata.TopicID) {
	from.Send(c.loop, &netio.Task{Run: func() { c.insist(nil, chore{&metadata.ConfirmRemoved{Node: node, ID: topic}}) }})
}
