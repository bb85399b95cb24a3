package stats

import (
	"slices"

	"millrace/coordinator/metadata"
)

// Cluster is what one node's metadata says.
type Cluster struct {
	Nodes, FencedNodes int
	Topics, Partitions int
	Offline            int // Partitions without a leader.

	// These count only what the node leads, so that their sum over the nodes is the cluster's.
	Led, UnderReplicated, UnderMinISR, Reassigning int
	// Lost are its own replicas whose log is missing or damaged.
	Lost int
}

// Survey reads an image on behalf of a node. It visits every partition, so it belongs off the loops.
func Survey(image *metadata.Image, node int32) Cluster {
	c := Cluster{Nodes: image.BrokerCount(), Topics: image.TopicCount()}
	for b := range image.Brokers() {
		c.FencedNodes += count(b.Fenced)
	}
	for t := range image.Topics() {
		c.Partitions += len(t.Partitions)
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c.Offline += count(p.Leader == metadata.NoLeader)
			c.Lost += count(slices.Contains(p.Lost, node))
			if p.Leader == node {
				c.Led++
				// As in Kafka, a replica that a reassignment is still filling is not missed.
				c.UnderReplicated += count(len(p.ISR) < len(p.Replicas)-len(p.Adding))
				c.UnderMinISR += count(len(p.ISR) < image.MinInSync(t, p))
				c.Reassigning += count(p.Reassigning())
			}
		}
	}
	return c
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
