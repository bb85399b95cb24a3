package balance

import (
	"fmt"
	"slices"
)

// A Node may hold replicas. Replicas on a node that is not listed are moved off it.
type Node struct {
	ID   int32
	Rack string
	// Down keeps what the node has, and gives it nothing more.
	Down bool
}

// A Partition has Replicas, its preferred leader first, and should have Factor of them.
type Partition struct {
	Topic    string
	Replicas []int32
	Factor   int
}

// A ShortageError says that a topic needs more nodes than can hold it.
type ShortageError struct {
	Topic         string
	Factor, Nodes int
}

func (e *ShortageError) Error() string {
	return fmt.Sprintf("topic %q needs %d nodes for its replicas, and only %d can take them", e.Topic, e.Factor, e.Nodes)
}

// Even returns the replicas that each partition should have.
func Even(nodes []Node, partitions []Partition) ([][]int32, error) {
	return planner{nodes: nodes}.plan(partitions)
}

// Fill is like Even, but moves no replica or preferred leader that is on a listed
// node. No partition may have more replicas there than its Factor.
func Fill(nodes []Node, partitions []Partition) ([][]int32, error) {
	return planner{nodes: nodes, settled: true}.plan(partitions)
}

// A planner knows nodes by their places in its list.
type planner struct {
	nodes   []Node
	settled bool
}

func (p planner) plan(partitions []Partition) ([][]int32, error) {
	replicas, err := p.dealReplicas(partitions)
	if err != nil {
		return nil, err
	}
	leaders := p.dealLeaders(partitions, replicas)
	plan := make([][]int32, len(partitions))
	for i, h := range replicas {
		// Those that stay keep their order, so a partition that is right is not changed.
		for _, n := range slices.Concat(leaders[i].holds, h.had, h.holds) {
			if id := p.nodes[n].ID; slices.Contains(h.holds, n) && !slices.Contains(plan[i], id) {
				plan[i] = append(plan[i], id)
			}
		}
	}
	return plan, nil
}

func (p planner) dealReplicas(partitions []Partition) ([]hand, error) {
	var up []int
	racks := make([]int, len(p.nodes))
	for n, node := range p.nodes {
		racks[n] = slices.IndexFunc(p.nodes, func(other Node) bool { return other.Rack == node.Rack })
		if !node.Down {
			up = append(up, n)
		}
	}
	hands := make([]hand, len(partitions))
	for i, partition := range partitions {
		h := hand{topic: partition.Topic, size: partition.Factor, had: p.places(partition.Replicas), may: up}
		room := len(up)
		for _, n := range h.had {
			if (p.settled || p.nodes[n].Down) && len(h.pinned) < h.size {
				h.pinned = append(h.pinned, n)
			}
			if p.nodes[n].Down {
				room++
			}
		}
		if h.size > room {
			return nil, &ShortageError{partition.Topic, h.size, room}
		}
		hands[i] = h
	}
	deal(hands, racks)
	return hands, nil
}

// dealLeaders is the same problem again: a hand of one, out of the replicas.
func (p planner) dealLeaders(partitions []Partition, replicas []hand) []hand {
	hands := make([]hand, len(partitions))
	for i, partition := range partitions {
		holders := replicas[i].holds
		h := hand{topic: partition.Topic, size: 1, had: p.places(partition.Replicas[:min(1, len(partition.Replicas))])}
		if h.may = slices.DeleteFunc(slices.Clone(holders), func(n int) bool { return p.nodes[n].Down }); len(h.may) == 0 {
			h.may = holders
		}
		if len(h.had) == 1 && slices.Contains(holders, h.had[0]) && (p.settled || p.nodes[h.had[0]].Down) {
			h.pinned = h.had
		}
		hands[i] = h
	}
	deal(hands, make([]int, len(p.nodes)))
	return hands
}

// places leaves out the ids that no listed node has.
func (p planner) places(ids []int32) (places []int) {
	for _, id := range ids {
		if n := slices.IndexFunc(p.nodes, func(node Node) bool { return node.ID == id }); n >= 0 {
			places = append(places, n)
		}
	}
	return places
}
