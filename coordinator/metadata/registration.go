package metadata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// RegisterBroker records that a node has started. It gives the node a new epoch,
// and so every partition that it leads: no node leads twice in one leader epoch.
// Its fields are those of a Broker.
type RegisterBroker struct {
	ID        int32
	Endpoints []Endpoint
	Rack      string
	Peer      string
	Shards    int32
	Dirs      []DirID
	Formats   Formats
	RaftID    uint64
	// Incarnation, unless zero, makes a repeat of the record change nothing.
	Incarnation uint64
}

func (r *RegisterBroker) fields(c *codec) {
	number(c, &r.ID)
	list(c, &r.Endpoints, func(c *codec, e *Endpoint) {
		c.text(&e.Host)
		number(c, &e.Port)
		if c.since(SecureFormat, e.Protocol != Plaintext) {
			number(c, &e.Protocol)
		}
	})
	c.text(&r.Rack)
	c.text(&r.Peer)
	number(c, &r.Shards)
	list(c, &r.Dirs, dirID)
	number(c, &r.Formats.Min)
	number(c, &r.Formats.Max)
	number(c, &r.RaftID)
	number(c, &r.Incarnation)
}

// Registration returns the record that registers b.
func (b Broker) Registration() *RegisterBroker {
	return &RegisterBroker{b.ID, b.Endpoints, b.Rack, b.Peer, b.Shards, b.Dirs, b.Formats, b.RaftID, b.Incarnation}
}

func (r *RegisterBroker) broker() Broker {
	return Broker{
		ID: r.ID, Endpoints: r.Endpoints, Rack: r.Rack, Peer: r.Peer, Shards: r.Shards, Dirs: r.Dirs,
		Formats: r.Formats, RaftID: r.RaftID, Incarnation: r.Incarnation,
	}
}

func (r *RegisterBroker) apply(d *Draft) *Error {
	old, _ := d.Broker(r.ID)
	switch {
	case r.ID < 0:
		return Errorf(kerr.InvalidRequest, "node id %d is negative", r.ID)
	case r.Incarnation != 0 && r.Incarnation == old.Incarnation:
		return nil
	case d.lastBrokerEpoch == 0:
		d.format = r.Formats.Max
	case !r.Formats.Has(d.format):
		return Errorf(kerr.UnsupportedVersion, "the cluster's format is %d, and node %d's binary supports formats %d to %d",
			d.format, r.ID, r.Formats.Min, r.Formats.Max)
	}
	d.lastBrokerEpoch++
	b := r.broker()
	b.Epoch, b.load = d.lastBrokerEpoch, old.load
	d.putBroker(b)
	d.changeReplicasOn(b.ID, func(p Partition) Partition { return p.restarted(&b) })
	return nil
}

// UnregisterBroker forgets a broker that holds no replica.
type UnregisterBroker struct{ ID int32 }

func (r *UnregisterBroker) fields(c *codec) { number(c, &r.ID) }

func (r *UnregisterBroker) apply(d *Draft) *Error {
	switch b, ok := d.Broker(r.ID); {
	case !ok:
		return unknownBroker(r.ID)
	case b.Replicas() > 0:
		return Errorf(kerr.InvalidRequest, "broker %d still holds replicas of %s; move them to other brokers first", r.ID, d.nameReplicas(b))
	case d.BrokerCount() == 1:
		return Errorf(kerr.InvalidRequest, "broker %d is the only one", r.ID)
	}
	d.dropBroker(r.ID)
	return nil
}

func (d *Draft) dropBroker(node int32) {
	for _, id := range slices.Collect(d.Deleted(node)) {
		d.tombstones.Delete(tombstone{node, id})
	}
	if _, had := d.stored.Delete(brokerSettings{node: node}); had {
		d.settingsVersion++
	}
	d.dropReportsOn(node)
	d.brokers.Delete(Broker{ID: node})
	d.brokersVersion++
}

// nameReplicas names the first few partitions that b holds.
func (m *Image) nameReplicas(b Broker) string {
	const most = 5
	var names []string
	for t := range m.Topics() {
		for i := range t.Partitions {
			if !slices.Contains(t.Partitions[i].Replicas, b.ID) {
				continue
			}
			if len(names) == most {
				return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), b.Replicas()-most)
			}
			names = append(names, fmt.Sprintf("%s-%d", t.Name, i))
		}
	}
	return strings.Join(names, ", ")
}
