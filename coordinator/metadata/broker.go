package metadata

import "github.com/twmb/franz-go/pkg/kerr"

// A Broker is a node as it last registered.
type Broker struct {
	ID int32
	// Epoch is given at registration, and is higher than any given before.
	Epoch int64
	// Endpoints has one address for each listener, in the listeners' order.
	Endpoints []Endpoint
	Rack      string
	// Peer is the host:port at which other nodes reach it, or "".
	Peer    string
	Shards  int32
	Dirs    []DirID
	Formats Formats
	// RaftID tells its metadata log from every other, and Incarnation its process.
	RaftID, Incarnation uint64
	// A Fenced broker is in no ISR. One that is Stopping stays so in this epoch.
	Fenced, Stopping bool

	resignations int64
	load         load
}

// An Endpoint is the address at which clients reach one listener.
type Endpoint struct {
	Host     string
	Port     int32
	Protocol Protocol
}

// A Protocol is a listener's security protocol, by Kafka's numbers.
type Protocol int8

// Kafka's four security protocols.
const (
	Plaintext Protocol = iota
	SSL
	SASLPlaintext
	SASLSSL
)

// Endpoint returns b's endpoint of a protocol, after skipping rank of them. That pairs the
// listeners of nodes which gained them in different orders.
func (b Broker) Endpoint(protocol Protocol, rank int) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Protocol != protocol {
			continue
		}
		if rank--; rank < 0 {
			return e, true
		}
	}
	return Endpoint{}, false
}

// Resignations counts the times that b has asked, in this epoch, not to lead a partition.
func (b Broker) Resignations() int64 { return b.resignations }

func (d *Draft) countResignation(node int32) {
	b, _ := d.Broker(node)
	b.resignations++
	d.brokers.ReplaceOrInsert(b)
}

func (m *Image) live(node int32) bool {
	b, ok := m.Broker(node)
	return ok && !b.Fenced
}

func (m *Image) brokerIn(node int32, epoch int64) (Broker, *Error) {
	b, ok := m.Broker(node)
	if !ok || b.Epoch != epoch {
		return b, Errorf(kerr.StaleBrokerEpoch, "broker %d is not registered in epoch %d", node, epoch)
	}
	return b, nil
}

func unknownBroker(node int32) *Error {
	return Errorf(kerr.BrokerIDNotRegistered, "no broker has id %d", node)
}

func (d *Draft) putBroker(b Broker) {
	d.brokers.ReplaceOrInsert(b)
	d.brokersVersion++
}

// FenceBroker takes a broker that is silent or stopping out of every ISR, and so
// gives all that it leads to others.
type FenceBroker struct {
	ID       int32
	Epoch    int64
	Stopping bool
}

func (r *FenceBroker) fields(c *codec) {
	number(c, &r.ID)
	number(c, &r.Epoch)
	c.flag(&r.Stopping)
}

func (r *FenceBroker) apply(d *Draft) *Error {
	b, err := d.brokerIn(r.ID, r.Epoch)
	if err == nil {
		d.setFenced(b, true, b.Stopping || r.Stopping)
	}
	return err
}

// UnfenceBroker records that a broker is heard again.
type UnfenceBroker struct {
	ID    int32
	Epoch int64
}

func (r *UnfenceBroker) fields(c *codec) {
	number(c, &r.ID)
	number(c, &r.Epoch)
}

func (r *UnfenceBroker) apply(d *Draft) *Error {
	b, err := d.brokerIn(r.ID, r.Epoch)
	if err != nil {
		return err
	}
	if b.Stopping {
		return Errorf(kerr.InvalidRequest, "broker %d is stopping", r.ID)
	}
	d.setFenced(b, false, false)
	return nil
}

func (d *Draft) setFenced(b Broker, fenced, stopping bool) {
	if b.Fenced != fenced || b.Stopping != stopping {
		b.Fenced, b.Stopping = fenced, stopping
		d.putBroker(b)
		d.changeReplicasOn(b.ID, func(p Partition) Partition { return p })
	}
}
