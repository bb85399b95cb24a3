package state

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"millrace/coordinator/metadata"
)

// A Partition is one partition of one topic.
type Partition struct {
	Topic metadata.TopicID
	Index int32
}

// A Grant is a partition in a member's hands.
type Grant struct {
	Partition
	// Since is the member epoch in which it was assigned (KIP-1251). It is zero in a Target.
	Since int32
}

// Partitions is a set, sorted by topic id and then by index.
type Partitions []Grant

func (p Partition) compare(o Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], o.Topic[:]), cmp.Compare(p.Index, o.Index))
}

// SetOf sorts grants in place, and drops repeats.
func SetOf(grants []Grant) Partitions {
	slices.SortFunc(grants, func(a, b Grant) int { return a.compare(b.Partition) })
	return slices.CompactFunc(grants, samePartition)
}

func samePartition(a, b Grant) bool { return a.Partition == b.Partition }

// AppendGrants adds some partitions of a topic to a list that SetOf has yet to sort.
func AppendGrants(grants []Grant, topic metadata.TopicID, indexes []int32) []Grant {
	for _, i := range indexes {
		grants = append(grants, Grant{Partition: Partition{topic, i}})
	}
	return grants
}

// Find returns the grant of p, if the set has one.
func (ps Partitions) Find(p Partition) (Grant, bool) {
	i, found := slices.BinarySearchFunc(ps, p, Grant.compare)
	if !found {
		return Grant{}, false
	}
	return ps[i], true
}

// Has reports whether the set has g's partition, since whatever epoch.
func (ps Partitions) Has(g Grant) bool {
	_, found := ps.Find(g.Partition)
	return found
}

// Same reports whether two sets have the same partitions, since whatever epochs.
func (ps Partitions) Same(other Partitions) bool { return slices.EqualFunc(ps, other, samePartition) }

// Split returns the grants that pass a test, and those that do not.
func (ps Partitions) Split(test func(Grant) bool) (pass, fail Partitions) {
	for _, g := range ps {
		if test(g) {
			pass = append(pass, g)
		} else {
			fail = append(fail, g)
		}
	}
	return pass, fail
}

// Union returns the partitions that are in either set.
func (ps Partitions) Union(other Partitions) Partitions { return SetOf(slices.Concat(ps, other)) }

// Since returns the same partitions, all granted in one epoch.
func (ps Partitions) Since(epoch int32) (granted Partitions) {
	for _, g := range ps {
		granted = append(granted, Grant{g.Partition, epoch})
	}
	return granted
}

// ByTopic yields each topic in the set, with its part of the set.
func (ps Partitions) ByTopic() iter.Seq2[metadata.TopicID, Partitions] {
	return func(yield func(metadata.TopicID, Partitions) bool) {
		for start, end := 0, 0; start < len(ps); start = end {
			for end < len(ps) && ps[end].Topic == ps[start].Topic {
				end++
			}
			if !yield(ps[start].Topic, ps[start:end]) {
				return
			}
		}
	}
}

// Indexes returns the numbers of the partitions.
func (ps Partitions) Indexes() []int32 {
	indexes := make([]int32, len(ps))
	for i, g := range ps {
		indexes[i] = g.Index
	}
	return indexes
}

// A storedTopic is one topic of a set, as Kafka lays it out.
type storedTopic struct {
	id              metadata.TopicID
	indexes, epochs []int32
}

// partitions moves a set. Grants that were stored without epochs date from since.
func (c *codec) partitions(ps *Partitions, withEpochs bool, since int32) {
	var topics []storedTopic
	for id, grants := range ps.ByTopic() {
		t := storedTopic{id: id, indexes: grants.Indexes()}
		for _, g := range grants {
			t.epochs = append(t.epochs, g.Since)
		}
		topics = append(topics, t)
	}
	list(c, &topics, func(t *storedTopic) {
		c.topicID(&t.id)
		list(c, &t.indexes, c.int32)
		c.tags(tag{0, withEpochs, func() { list(c, &t.epochs, c.int32) }})
	})
	if c.reading {
		*ps = setOfStored(topics, since)
	}
}

func setOfStored(topics []storedTopic, since int32) Partitions {
	var grants []Grant
	for _, t := range topics {
		for i, index := range t.indexes {
			g := Grant{Partition{t.id, index}, since}
			if len(t.epochs) == len(t.indexes) {
				g.Since = t.epochs[i]
			}
			grants = append(grants, g)
		}
	}
	return SetOf(grants)
}
