package broker

import (
	"slices"

	"millrace/coordinator/metadata"
)

// live reports whether a node is registered and not fenced.
func live(image *metadata.Image, node int32) bool {
	b, ok := image.Broker(node)
	return ok && !b.Fenced
}

func anyLive(image *metadata.Image) bool {
	return slices.ContainsFunc(slices.Collect(image.Brokers()), func(b metadata.Broker) bool { return !b.Fenced })
}

// A roster is the brokers as the clients of one listener see them, in order of id.
type roster []listedBroker

type listedBroker struct {
	metadata.Endpoint
	id     int32
	rack   *string
	fenced bool
}

// roster leaves out the brokers that lack the listener.
func (c *call) roster(image *metadata.Image) (r roster) {
	for b := range image.Brokers() {
		endpoint, ok := c.node.endpointOf(b, c.listener)
		if !ok {
			continue
		}
		listed := listedBroker{Endpoint: endpoint, id: b.ID, fenced: b.Fenced}
		if b.Rack != "" {
			listed.rack = &b.Rack
		}
		r = append(r, listed)
	}
	return r
}

// reachable returns a broker that a client may be sent to, or nil.
func (r roster) reachable(node int32) *listedBroker {
	if i := slices.IndexFunc(r, func(b listedBroker) bool { return b.id == node }); i >= 0 && !r[i].fenced {
		return &r[i]
	}
	return nil
}

// controller is where clients send admin requests. Any node takes them, and the one that
// leads the quorum needs no further hop.
func (r roster) controller(n *Node) int32 {
	for _, node := range []int32{n.controller.Leader(), n.cfg.NodeID} {
		if r.reachable(node) != nil {
			return node
		}
	}
	if i := slices.IndexFunc(r, func(b listedBroker) bool { return !b.fenced }); i >= 0 {
		return r[i].id
	}
	return -1
}

// offline lists the replicas of p that are out of reach or have lost their logs.
func (r roster) offline(p *metadata.Partition) (nodes []int32) {
	for _, node := range p.Replicas {
		if r.reachable(node) == nil || slices.Contains(p.Lost, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// leader is that of p, if clients can reach it.
func (r roster) leader(p *metadata.Partition) int32 {
	if r.reachable(p.Leader) == nil {
		return metadata.NoLeader
	}
	return p.Leader
}
