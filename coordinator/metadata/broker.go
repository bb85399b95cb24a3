package metadata

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

// A Broker is a node as it last registered.
type Broker struct {
	ID int32
	// Epoch is given at registration, and is higher than any given before.
	Epoch int64
	// Endpoints has one address for each listener, in the listeners' order.
	Endpoints []Endpoint
	Rack      string

	replicas int
}

// An Endpoint is the address at which clients reach one listener.
type Endpoint struct {
	Host string
	Port int32
}

// Replicas is the number of partitions that b holds a replica of.
func (b Broker) Replicas() int { return b.replicas }

// RegisterBroker records that a node has started. It gives the node a new epoch,
// and so every partition that it leads: no node leads twice in one leader epoch.
type RegisterBroker struct {
	ID        int32
	Endpoints []Endpoint
	Rack      string
}

func (r *RegisterBroker) fields(c *codec) {
	number(c, &r.ID)
	list(c, &r.Endpoints, endpointFields)
	c.text(&r.Rack)
}

func endpointFields(c *codec, e *Endpoint) {
	c.text(&e.Host)
	number(c, &e.Port)
}

func (r *RegisterBroker) apply(d *Draft) *Error {
	if r.ID < 0 {
		return Errorf(kerr.InvalidRequest, "node id %d is negative", r.ID)
	}
	old, _ := d.Broker(r.ID)
	d.lastBrokerEpoch++
	d.brokers.ReplaceOrInsert(Broker{ID: r.ID, Epoch: d.lastBrokerEpoch, Endpoints: r.Endpoints, Rack: r.Rack, replicas: old.replicas})
	for _, t := range slices.Collect(d.Topics()) {
		if slices.ContainsFunc(t.Partitions, func(p Partition) bool { return p.Leader == r.ID }) {
			d.putTopic(withNewEpochs(*t, r.ID))
		}
	}
	return nil
}

func withNewEpochs(t Topic, leader int32) *Topic {
	t.Partitions = slices.Clone(t.Partitions)
	for i := range t.Partitions {
		if p := &t.Partitions[i]; p.Leader == leader {
			p.LeaderEpoch++
			p.PartitionEpoch++
		}
	}
	return &t
}

// SetBrokerSettings replaces all that is stored for a node, or for AllBrokers.
type SetBrokerSettings struct {
	Node   int32
	Values settings.Values
}

func (r *SetBrokerSettings) fields(c *codec) {
	number(c, &r.Node)
	c.values(&r.Values)
}

func (r *SetBrokerSettings) apply(d *Draft) *Error {
	if _, ok := d.Broker(r.Node); !ok && r.Node != AllBrokers {
		return Errorf(kerr.BrokerIDNotRegistered, "no broker has id %d", r.Node)
	}
	d.stored.ReplaceOrInsert(brokerSettings{r.Node, r.Values})
	d.settingsVersion++
	return nil
}

// ReserveProducerIDs gives a broker the Count ids from First to hand out.
type ReserveProducerIDs struct {
	Node         int32
	BrokerEpoch  int64
	First, Count int64
}

func (r *ReserveProducerIDs) fields(c *codec) {
	number(c, &r.Node)
	number(c, &r.BrokerEpoch)
	number(c, &r.First)
	number(c, &r.Count)
}

func (r *ReserveProducerIDs) apply(d *Draft) *Error {
	if b, ok := d.Broker(r.Node); !ok || b.Epoch != r.BrokerEpoch {
		return Errorf(kerr.StaleBrokerEpoch, "broker %d is not registered in epoch %d", r.Node, r.BrokerEpoch)
	}
	if r.First != d.nextProducerID || r.Count < 1 || r.Count > math.MaxInt64-r.First {
		return Errorf(kerr.InvalidRequest, "cannot reserve %d producer ids from %d: the next is %d", r.Count, r.First, d.nextProducerID)
	}
	d.nextProducerID += r.Count
	return nil
}
