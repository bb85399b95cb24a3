package metadata

import (
	"fmt"
	"slices"

	"millrace/coordinator/access"
)

// A snapshot is an image laid flat.
type snapshot struct {
	counters
	brokers    []Broker
	stored     []brokerSettings
	topics     []*Topic
	tombstones []tombstone
	groups     []groupSettings
	rules      AddRules
	users      []User
	quotas     []SetQuotas
	tenants    []access.Tenant
	reports    []ReportStored
}

// Snapshot encodes the whole of m. Equal images give equal bytes.
func (m *Image) Snapshot() []byte {
	s := snapshot{
		counters:   m.counters,
		brokers:    slices.Collect(m.Brokers()),
		stored:     slices.Collect(ascending(m.stored)),
		topics:     slices.Collect(m.Topics()),
		tombstones: slices.Collect(ascending(m.tombstones)),
		groups:     slices.Collect(ascending(m.groups)),
		rules:      AddRules{slices.Collect(m.policy.Rules())},
		users:      slices.Collect(m.Users()),
		quotas:     m.quotaRecords(),
		tenants:    slices.Collect(m.Tenants()),
		reports:    slices.Collect(ascending(m.reports)),
	}
	return encode(s.fields)
}

// Restore is the inverse of Snapshot.
func Restore(data []byte) (*Image, error) {
	var s snapshot
	if err := decode(data, s.fields); err != nil {
		return nil, err
	}
	d := Empty().Edit()
	d.counters = s.counters
	for _, b := range s.brokers {
		if b.ID < 0 {
			return nil, fmt.Errorf("%w: broker %d", errMalformed, b.ID)
		}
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
		if d.CheckNewName(t.Name) != nil || !d.unused(t.ID) || !d.sound(t) {
			return nil, fmt.Errorf("%w: topic %.249q", errMalformed, t.Name)
		}
		d.putTopic(t)
		d.countPartitions(t.Partitions, +1)
	}
	if err := s.restoreAccess(d); err != nil {
		return nil, fmt.Errorf("%w: %s", errMalformed, err.Reason)
	}
	return d.Freeze(), nil
}

// restoreAccess checks the rules, users, quotas and tenants as it would a log's records.
func (s *snapshot) restoreAccess(d *Draft) *Error {
	d.policy = d.policy.WithMode(d.BrokerSettings(AllBrokers).Access())
	for _, u := range s.users {
		if err := u.check(); err != nil {
			return err
		}
		d.putUser(u)
	}
	records := []Record{&s.rules}
	for i := range s.quotas {
		records = append(records, &s.quotas[i])
	}
	for _, t := range s.tenants {
		records = append(records, &SetTenant{t})
	}
	for i := range s.reports {
		records = append(records, &s.reports[i])
	}
	for _, r := range records {
		if err := d.Apply(r); err != nil {
			return err
		}
	}
	return nil
}

// sound reports whether t's partitions have the shape that their readers rely on.
func (m *Image) sound(t *Topic) bool {
	return len(t.Partitions) > 0 && !slices.ContainsFunc(t.Partitions, func(p Partition) bool {
		return m.checkReplicas(p.Replicas) != nil || !p.wellFormed()
	})
}

func (p *Partition) wellFormed() bool {
	for _, nodes := range p.subsets() {
		if len(within(p.Replicas, *nodes)) != len(*nodes) { // A stranger, or a repeat.
			return false
		}
	}
	led := slices.Contains(p.ISR, p.Leader) || p.Leader == NoLeader && len(p.ISR) == 0
	apart := len(within(p.ISR, p.Lost))+len(within(p.ISR, p.Eligible))+len(within(p.Adding, p.Removing)) == 0
	return led && apart && len(p.Homes) == len(p.Replicas) && max(len(p.Adding), len(p.Removing)) < len(p.Replicas)
}

func (s *snapshot) fields(c *codec) {
	secure := c.since(SecureFormat, s.usesAccess())
	number(c, &s.format) // First, for SnapshotFormat.
	number(c, &s.lastBrokerEpoch)
	number(c, &s.nextProducerID)
	number(c, &s.brokersVersion)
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
	list(c, &s.groups, func(c *codec, g *groupSettings) {
		c.text(&g.id)
		c.values(&g.values)
	})
	if secure {
		s.accessFields(c)
	}
	s.rewindFields(c)
}

func (s *snapshot) usesAccess() bool {
	return s.modeChosen || s.lastUser != 0 || s.decoyKey != [32]byte{} || len(s.rules.Rules)+len(s.users)+len(s.quotas)+len(s.tenants) > 0
}

func (s *snapshot) accessFields(c *codec) {
	c.flag(&s.modeChosen)
	s.rules.fields(c)
	c.fixed(s.decoyKey[:])
	number(c, &s.lastUser)
	list(c, &s.users, func(c *codec, u *User) {
		userFields(c, u)
		number(c, &u.since)
	})
	list(c, &s.quotas, func(c *codec, q *SetQuotas) { q.fields(c) })
	list(c, &s.tenants, tenantFields)
	list(c, &s.reports, func(c *codec, r *ReportStored) { r.fields(c) })
}

func brokerFields(c *codec, b *Broker) {
	r := b.Registration()
	if r.fields(c); c.decoding {
		*b = r.broker()
	}
	number(c, &b.Epoch)
	c.flag(&b.Fenced)
	c.flag(&b.Stopping)
	number(c, &b.resignations)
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
	for _, nodes := range p.subsets() {
		nodeList(c, nodes)
	}
	list(c, &p.Homes, func(c *codec, h *Home) {
		dirID(c, &h.Dir)
		number(c, &h.Since)
	})
}
