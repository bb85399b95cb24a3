package metadata

import (
	"fmt"
	"slices"
)

// A snapshot is an image laid flat.
type snapshot struct {
	lastBrokerEpoch, nextProducerID, settingsVersion int64

	brokers    []Broker
	stored     []brokerSettings
	topics     []*Topic
	tombstones []tombstone
	groups     []groupSettings
}

// Snapshot encodes the whole of m. Equal images give equal bytes.
func (m *Image) Snapshot() []byte {
	s := snapshot{
		lastBrokerEpoch: m.lastBrokerEpoch,
		nextProducerID:  m.nextProducerID,
		settingsVersion: m.settingsVersion,
		brokers:         slices.Collect(m.Brokers()),
		stored:          slices.Collect(ascending(m.stored)),
		topics:          slices.Collect(m.Topics()),
		tombstones:      slices.Collect(ascending(m.tombstones)),
		groups:          slices.Collect(ascending(m.groups)),
	}
	if len(s.groups) == 0 {
		return encode(firstVersion, s.fields)
	}
	return encode(groupSettingsVersion, s.fields)
}

// Restore is the inverse of Snapshot.
func Restore(data []byte) (*Image, error) {
	var s snapshot
	if err := decode(data, s.fields); err != nil {
		return nil, err
	}
	d := Empty().Edit()
	d.lastBrokerEpoch, d.nextProducerID, d.settingsVersion = s.lastBrokerEpoch, s.nextProducerID, s.settingsVersion
	for _, b := range s.brokers {
		d.brokers.ReplaceOrInsert(b)
	}
	for _, stored := range s.stored {
		d.stored.ReplaceOrInsert(stored)
	}
	for _, t := range s.tombstones {
		d.tombstones.ReplaceOrInsert(t)
	}
	for _, g := range s.groups {
		d.groups.ReplaceOrInsert(g)
	}
	for _, t := range s.topics {
		if d.CheckNewName(t.Name) != nil || !d.unused(t.ID) || len(t.Partitions) == 0 {
			return nil, fmt.Errorf("%w: topic %.249q", errMalformed, t.Name)
		}
		d.putTopic(t)
		d.countReplicas(t.Partitions, +1)
	}
	return d.Freeze(), nil
}

func (s *snapshot) fields(c *codec) {
	number(c, &s.lastBrokerEpoch)
	number(c, &s.nextProducerID)
	number(c, &s.settingsVersion)
	list(c, &s.brokers, brokerFields)
	list(c, &s.stored, func(c *codec, s *brokerSettings) {
		number(c, &s.node)
		c.values(&s.values)
	})
	list(c, &s.topics, topicFields)
	list(c, &s.tombstones, func(c *codec, t *tombstone) {
		number(c, &t.node)
		c.topicID(&t.topic)
	})
	if c.version >= groupSettingsVersion {
		list(c, &s.groups, func(c *codec, g *groupSettings) {
			c.text(&g.id)
			c.values(&g.values)
		})
	}
}

func brokerFields(c *codec, b *Broker) {
	number(c, &b.ID)
	number(c, &b.Epoch)
	list(c, &b.Endpoints, endpointFields)
	c.text(&b.Rack)
}

func topicFields(c *codec, slot **Topic) {
	if c.decoding {
		*slot = new(Topic)
	}
	t := *slot
	c.text(&t.Name)
	c.topicID(&t.ID)
	c.values(&t.Settings)
	list(c, &t.Partitions, partitionFields)
}

func partitionFields(c *codec, p *Partition) {
	number(c, &p.Leader)
	number(c, &p.LeaderEpoch)
	number(c, &p.PartitionEpoch)
	nodeList(c, &p.Replicas)
	nodeList(c, &p.ISR)
}
