package controller

import (
	"fmt"
	"maps"
	"slices"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// registration is how far this start has come in joining the cluster as a broker.
type registration struct {
	catchUp uint64 // The index to apply first, once it is known.
	asked   bool
}

// register waits until this node has what the leader had when they met, since a broker
// is unfenced from its registration on.
func (c *Controller) register() {
	if c.registration.asked || c.Leader() == quorum.Nobody || c.quorum.Seeking() != nil {
		return
	}
	if leader := c.quorum.Peer(c.Leader()); c.Leader() != c.cfg.Broker.ID {
		if c.registration.catchUp == 0 && leader.Linked() {
			c.registration.catchUp = leader.Status.Applied
		}
		if c.registration.catchUp == 0 || c.quorum.Applied() < c.registration.catchUp {
			return
		}
		leader.Ping()
	}
	c.registration.asked, c.cfg.Broker.RaftID = true, c.quorum.RaftID()
	c.chores.insist(c.registered, chore{c.cfg.Broker.Registration()}, storeDefaults{c.givenDefaults()})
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

func (c *Controller) givenDefaults() settings.Values {
	given := maps.Clone(c.cfg.Settings.Values())
	maps.DeleteFunc(given, func(name, _ string) bool { return !slices.Contains(settings.StoredOnly, name) })
	return given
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
