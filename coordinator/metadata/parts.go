package metadata

import (
	"iter"
	"slices"

	"millrace/coordinator/access"
)

// Parts is an image laid flat, for people to read. Users still hold their keys.
type Parts struct {
	Format         int16
	NextProducerID int64
	Brokers        []Broker
	BrokerSettings []SetBrokerSettings
	Topics         []*Topic
	Tombstones     []ConfirmRemoved
	GroupSettings  []SetGroupSettings
	Rules          []access.Rule
	Users          []User
	Quotas         []SetQuotas
	Tenants        []access.Tenant
	Stored         []ReportStored
}

// Parts returns what a snapshot of m would hold.
func (m *Image) Parts() Parts {
	return Parts{
		Format: m.format, NextProducerID: m.nextProducerID,
		Brokers:        slices.Collect(m.Brokers()),
		BrokerSettings: collect(ascending(m.stored), func(s brokerSettings) SetBrokerSettings { return SetBrokerSettings{s.node, s.values} }),
		Topics:         slices.Collect(m.Topics()),
		Tombstones:     collect(ascending(m.tombstones), func(t tombstone) ConfirmRemoved { return ConfirmRemoved{t.node, t.topic} }),
		GroupSettings:  collect(ascending(m.groups), func(g groupSettings) SetGroupSettings { return SetGroupSettings{Group: g.id, Values: g.values} }),
		Rules:          slices.Collect(m.policy.Rules()),
		Users:          slices.Collect(m.Users()),
		Quotas:         m.quotaRecords(),
		Tenants:        slices.Collect(m.Tenants()),
		Stored:         slices.Collect(ascending(m.reports)),
	}
}

func collect[From, To any](items iter.Seq[From], convert func(From) To) (all []To) {
	for item := range items {
		all = append(all, convert(item))
	}
	return all
}
