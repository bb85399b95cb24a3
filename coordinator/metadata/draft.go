package metadata

import "github.com/google/btree"

// A Draft is an image in the making, for use by one thread. It reads as an Image
// that shows the records applied so far.
type Draft struct{ Image }

// Edit starts a draft from m, at a cost that does not depend on m's size.
func (m *Image) Edit() *Draft {
	d := &Draft{*m}
	d.byName, d.byID, d.byMetric = fork(m.byName), fork(m.byID), fork(m.byMetric)
	d.brokers, d.tombstones, d.stored, d.groups = fork(m.brokers), fork(m.tombstones), fork(m.stored), fork(m.groups)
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

// fork clones a tree that will not change again. Clone writes to its receiver, so
// it gets a copy: other threads are reading the original.
func fork[T any](tree *btree.BTreeG[T]) *btree.BTreeG[T] {
	header := *tree
	return header.Clone()
}

// putTopic adds t, or replaces the topic with its name and id.
func (d *Draft) putTopic(t *Topic) {
	t.metricName = metricName(t.Name)
	d.byName.ReplaceOrInsert(t)
	d.byID.ReplaceOrInsert(t)
	d.byMetric.ReplaceOrInsert(t)
}

// countReplicas adds delta to a broker's load for each replica that it has in partitions.
func (d *Draft) countReplicas(partitions []Partition, delta int) {
	for _, p := range partitions {
		for _, node := range p.Replicas {
			if b, ok := d.Broker(node); ok {
				b.replicas += delta
				d.brokers.ReplaceOrInsert(b)
			}
		}
	}
}
