package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire"
	"millrace/engine"
)

// leaderHint says who leads a partition that a client was refused (KIP-951), and adds
// that broker to endpoints. The client then needs no Metadata request, and no pause.
func (c *conn) leaderHint(id engine.LogID, refusal int16, endpoints *[]wire.Endpoint) wire.Leader {
	if refusal != kerr.NotLeaderForPartition.Code && refusal != kerr.FencedLeaderEpoch.Code {
		return wire.Leader{}
	}
	s := c.shard
	s.refresh() // The shard that refused may have been ahead of this one.
	p := s.topics.partition(id)
	if p == nil {
		return wire.Leader{}
	}
	b := s.cluster.live[p.Leader]
	e, listens := s.node.endpointOf(b, c.listener)
	if !listens || b.ID == s.node.cfg.NodeID && refusal == kerr.NotLeaderForPartition.Code {
		return wire.Leader{}
	}
	if !slices.ContainsFunc(*endpoints, func(e wire.Endpoint) bool { return e.ID == b.ID }) {
		*endpoints = append(*endpoints, wire.Endpoint{ID: b.ID, Host: e.Host, Port: e.Port, Rack: b.Rack})
	}
	return wire.Leader{Known: true, ID: p.Leader, Epoch: p.LeaderEpoch}
}
