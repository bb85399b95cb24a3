package metadata

import (
	"maps"
	"slices"

	"millrace/coordinator/settings"
)

// LossKind says how much of a partition a lone survivor has.
type LossKind int8

const (
	// Complete is every committed record, as far as the survivor's metadata knows.
	Complete LossKind = iota
	// Behind may lack records: the replica was neither in sync nor eligible.
	Behind
	// NoCopy leaves the partition offline until an unclean election starts it empty.
	NoCopy
	// Damaged is offline too, and that election deletes what is left of its log.
	// Only the files can tell it from NoCopy, so Survive never returns it.
	Damaged
)

func (k LossKind) String() string {
	return [...]string{"complete", "may lack records", "no copy here", "damaged"}[k]
}

// A Loss is what recovering from one node costs one partition.
type Loss struct {
	Topic     string
	ID        TopicID
	Partition int32
	Kind      LossKind
	Dir       DirID // Of the survivor's log, if it has one on record.
}

// The lost majority may have gone on without the survivor. These leaps pass any
// number that it can have given to a client.
const (
	epochLeap = 1 << 20
	idLeap    = 1 << 40
)

// Survive makes node the only broker, and the only replica of every partition. It
// is no record: it is for a stopped node whose cluster has lost its majority for
// good. It returns a Loss for each partition, in order.
func (d *Draft) Survive(node int32) []Loss {
	b, _ := d.Broker(node)
	b.ID, b.Fenced, b.Stopping = node, false, false
	d.putBroker(b)
	d.lastBrokerEpoch += idLeap
	d.nextProducerID += idLeap

	var losses []Loss
	for _, t := range slices.Collect(d.Topics()) {
		rules := d.rules(t)
		for i, old := range t.Partitions {
			kind := old.heldBy(node)
			home, _ := old.Home(node)
			losses = append(losses, Loss{t.Name, t.ID, int32(i), kind, home.Dir})
			p := old.leftTo(node, kind)
			t = d.putPartition(t, i, rules.settle(p, p))
		}
	}
	for _, other := range slices.Collect(d.Brokers()) {
		if other.ID != node {
			d.dropBroker(other.ID)
		}
	}
	d.dropDefaultFactor()
	return losses
}

func (p *Partition) heldBy(node int32) LossKind {
	switch {
	case !p.recorded(node) || slices.Contains(p.Lost, node):
		return NoCopy
	case slices.Contains(p.ISR, node) || slices.Contains(p.Electable(), node):
		return Complete
	}
	return Behind
}

func (p Partition) leftTo(node int32, kind LossKind) Partition {
	p = p.withReplicas([]int32{node})
	p.Leader, p.Adding, p.Removing = NoLeader, nil, nil
	if kind != NoCopy {
		p.Leader, p.ISR, p.Eligible = node, p.Replicas, nil
	} else if !p.recorded(node) { // It would lead empty. A lost one may yet be found whole.
		p.ISR, p.Eligible = nil, nil
	}
	p.LeaderEpoch += epochLeap
	p.PartitionEpoch += epochLeap
	return p
}

// dropDefaultFactor lets one broker create topics again. The default returns when
// the cluster has grown back.
func (d *Draft) dropDefaultFactor() {
	values := maps.Clone(d.BrokerSettings(AllBrokers))
	delete(values, settings.DefaultFactor)
	d.stored.ReplaceOrInsert(brokerSettings{AllBrokers, values})
	d.settingsVersion++
}
