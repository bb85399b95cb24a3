package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Placement puts new partitions on brokers.
type Placement struct {
	// Replicas lists the brokers of each partition. The first leads it.
	Replicas [][]int32
	// Limit is the most replicas that a broker may hold afterwards. It is in the
	// record so that replay does not depend on a node's settings.
	Limit int32
}

func (p *Placement) fields(c *codec) {
	list(c, &p.Replicas, nodeList)
	number(c, &p.Limit)
}

func nodeList(c *codec, nodes *[]int32) { list(c, nodes, number[int32]) }

// grow stores t with p's partitions after its own.
func (d *Draft) grow(t Topic, p Placement) *Error {
	if err := d.checkPlacement(t.Partitions, p); err != nil {
		return err
	}
	added := make([]Partition, len(p.Replicas))
	for i, replicas := range p.Replicas {
		added[i] = Partition{Leader: replicas[0], Replicas: replicas, ISR: replicas}
	}
	t.Partitions = slices.Concat(t.Partitions, added)
	d.putTopic(&t)
	d.countReplicas(added, +1)
	return nil
}

func (m *Image) checkPlacement(existing []Partition, p Placement) *Error {
	if len(p.Replicas) == 0 {
		return Errorf(kerr.InvalidPartitions, "there must be at least one new partition")
	}
	factor := len(p.Replicas[0])
	if len(existing) > 0 {
		factor = len(existing[0].Replicas)
	}
	added := map[int32]int{}
	for _, replicas := range p.Replicas {
		if err := m.checkReplicas(replicas, factor); err != nil {
			return err
		}
		for _, node := range replicas {
			added[node]++
		}
	}
	for b := range m.Brokers() {
		if n := added[b.ID]; n > 0 && b.replicas+n > int(p.Limit) {
			return Errorf(kerr.PolicyViolation, "broker %d holds %d partitions; %d more would pass max.partitions (%d)",
				b.ID, b.replicas, n, p.Limit)
		}
	}
	return nil
}

func (m *Image) checkReplicas(replicas []int32, factor int) *Error {
	if len(replicas) == 0 {
		return Errorf(kerr.InvalidReplicaAssignment, "a partition has no replicas")
	}
	for i, node := range replicas {
		if _, ok := m.Broker(node); !ok {
			return Errorf(kerr.InvalidReplicaAssignment, "a partition is assigned to broker %d, which is not registered", node)
		}
		if slices.Contains(replicas[:i], node) {
			return Errorf(kerr.InvalidReplicaAssignment, "a partition is assigned to broker %d twice", node)
		}
	}
	if len(replicas) != factor {
		return Errorf(kerr.InvalidReplicaAssignment, "a partition has %d replicas, and the topic's others have %d", len(replicas), factor)
	}
	return nil
}
