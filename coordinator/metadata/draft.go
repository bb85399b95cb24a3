package metadata

import (
	"slices"

	"millrace/coordinator/access"
)

// A Draft is an image in the making, for use by one thread. It reads as an Image
// that shows the records applied so far. A *Topic read from it may change with
// the next record.
type Draft struct {
	Image
	// own marks the topics that no image shares, whose partitions are changed in
	// place. So an entry copies a topic once, however many of its records name it.
	own map[*Topic]bool
}

// Edit starts a draft from m, at a cost that does not depend on m's size.
func (m *Image) Edit() *Draft {
	d := &Draft{Image: *m}
	d.byName, d.byID, d.byMetric = access.Fork(m.byName), access.Fork(m.byID), access.Fork(m.byMetric)
	d.brokers, d.tombstones, d.stored, d.groups = access.Fork(m.brokers), access.Fork(m.tombstones), access.Fork(m.stored), access.Fork(m.groups)
	d.successions, d.users, d.ring = access.Fork(m.successions), access.Fork(m.users), access.Fork(m.ring)
	d.tenants, d.territories, d.reports = access.Fork(m.tenants), access.Fork(m.territories), access.Fork(m.reports)
	return d
}

// Edit starts a second draft from what d holds now. The two are independent.
func (d *Draft) Edit() *Draft { return d.Freeze().Edit() }

// Apply gives r its effect, or returns why r can have none.
func (d *Draft) Apply(r Record) *Error { return r.apply(d) }

// Freeze returns what d holds now. Later records do not change the result.
func (d *Draft) Freeze() *Image {
	frozen := d.Image
	*d = *frozen.Edit()
	return &frozen
}

// putTopic adds t, or replaces the topic with its name and id.
func (d *Draft) putTopic(t *Topic) {
	t.metricName = metricName(t.Name)
	d.byName.ReplaceOrInsert(t)
	d.byID.ReplaceOrInsert(t)
	d.byMetric.ReplaceOrInsert(t)
}

// writable returns t as a topic that may be changed in place.
func (d *Draft) writable(t *Topic) *Topic {
	if d.own[t] {
		return t
	}
	if d.own == nil {
		d.own = map[*Topic]bool{}
	}
	next := *t
	next.Partitions = slices.Clone(t.Partitions)
	d.own[&next] = true
	d.putTopic(&next)
	return &next
}

// putPartition stores p, if it differs, and returns the topic that holds it.
func (d *Draft) putPartition(t *Topic, index int, p Partition) *Topic {
	old := t.Partitions[index]
	if p.PartitionEpoch == old.PartitionEpoch {
		return t
	}
	if !slices.Equal(old.Replicas, p.Replicas) {
		d.countLoad(old.Replicas, -1)
		d.countLoad(p.Replicas, +1)
	}
	t = d.writable(t)
	t.Partitions[index] = p
	return t
}

// change settles and stores what step makes of one partition, unless step refuses.
func (d *Draft) change(id TopicID, index int32, step func(Partition, rules) (Partition, *Error)) *Error {
	t := d.TopicByID(id)
	if t == nil {
		return UnknownID(id)
	}
	old, err := t.Partition(index)
	if err != nil {
		return err
	}
	rules := d.rules(t)
	p, err := step(*old, rules)
	if err == nil {
		d.putPartition(t, int(index), rules.settle(*old, p))
	}
	return err
}

// changeReplicasOn does the same for every partition with a replica on node.
func (d *Draft) changeReplicasOn(node int32, step func(Partition) Partition) {
	for _, t := range slices.Collect(d.Topics()) {
		rules := d.rules(t)
		for i, p := range t.Partitions {
			if slices.Contains(p.Replicas, node) {
				t = d.putPartition(t, i, rules.settle(p, step(p)))
			}
		}
	}
}

// resettle brings t's partitions into line with its settings.
func (d *Draft) resettle(t *Topic) {
	rules := d.rules(t)
	for i, p := range t.Partitions {
		t = d.putPartition(t, i, rules.settle(p, p))
	}
}
