package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"millrace/coordinator/metadata"
	"millrace/engine/batch"
	"millrace/netio"
)

const (
	censusInterval = time.Second
	// A change of less than 1/driftShare of a limit is reported only at every
	// driftRounds-th count, since each report is a write to the metadata log.
	driftShare  = 1000
	driftRounds = 10
)

// A census holds tenants to their max.bytes. It runs on the control loop, and only while
// some tenant has such a limit.
//
// It counts what this node's replicas hold, shard by shard, and reports that through the
// metadata. A tenant is full when this count and the other nodes' reports reach its limit.
type census struct {
	node *Node
	// full is nil unless some tenant is. Any loop may read it.
	full atomic.Pointer[holdings]

	local             holdings // As last counted.
	rounds            int
	timer             netio.Timer
	counting, stopped bool
}

func (c *census) init(n *Node) { c.node, c.timer.Fire = n, c.count }

// refusal says why a topic takes no more records, or is nil. Any loop may call it.
func (c *census) refusal(topic string) *batch.Fault {
	if full := c.full.Load(); full != nil {
		return full.refusal(topic)
	}
	return nil
}

// follow takes up new limits and reports at once.
func (c *census) follow(image *metadata.Image) {
	c.judge(image)
	if !c.counting && !c.timer.Pending() {
		c.count()
	}
}

func (c *census) judge(image *metadata.Image) {
	var full holdings
	for _, h := range limitedTenants(image) {
		if h.bytes = c.local.under(h.Prefix) + image.StoredElsewhere(h.Name, c.node.cfg.NodeID); h.bytes >= h.MaxBytes {
			h.fault = h.explain()
			full = append(full, h)
		}
	}
	if full == nil {
		c.full.Store(nil)
	} else {
		c.full.Store(&full)
	}
}

func (c *census) count() {
	n, image := c.node, c.node.image.Load()
	totals := limitedTenants(image)
	if c.stopped || len(totals) == 0 && len(c.news(image, nil)) == 0 {
		c.local = nil
		return
	}
	c.counting = true
	byShard := make([]holdings, len(n.shards))
	n.onShards(func(s *shard, done func()) {
		byShard[s.index] = s.weigh(slices.Clone(totals))
		done()
	}, func() { c.counted(totals, byShard) })
}

// weigh adds what the shard's replicas hold to their tenants' holdings.
func (s *shard) weigh(hs holdings) holdings {
	s.refresh()
	for r := range s.replicas.Replicas() {
		if h := hs.of(r.Topic()); h != nil {
			h.bytes += r.Usage().Footprint
		}
	}
	return hs
}

func (c *census) counted(totals holdings, byShard []holdings) {
	if c.counting = false; c.stopped {
		return
	}
	for _, part := range byShard {
		for i := range part {
			totals[i].bytes += part[i].bytes
		}
	}
	n, image := c.node, c.node.image.Load()
	c.local = totals
	c.rounds++
	c.judge(image)
	// Without a leader they would only pile up, and the next count makes them again.
	if reports := c.news(image, totals); len(reports) > 0 && n.controller.Leader() >= 0 {
		n.controller.Tell(n.control, reports...)
	}
	n.control.After(&c.timer, censusInterval)
}

// news is what the other nodes are yet to hear. A tenant that has lost its limit is
// reported as holding nothing, so that no old figure is held against a later limit.
func (c *census) news(image *metadata.Image, local holdings) (reports []metadata.Record) {
	self := c.node.cfg.NodeID
	if !c.node.cfg.hasPeers() {
		return nil
	}
	for t := range image.Tenants() {
		bytes, reported := local.under(t.Prefix), image.StoredOn(t.Name, self)
		drift := max(bytes-reported, reported-bytes)
		if drift > t.MaxBytes/driftShare || drift > 0 && c.rounds%driftRounds == 0 {
			reports = append(reports, &metadata.ReportStored{Node: self, Tenant: t.Name, Bytes: bytes})
		}
	}
	return reports
}

func (c *census) stop() {
	c.stopped = true
	c.node.control.StopTimer(&c.timer)
}
