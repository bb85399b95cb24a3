package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Placement puts new partitions on brokers.
type Placement struct {
	// Replicas lists the brokers of each partition. The first that is not fenced leads it.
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
	if err := d.checkPlacement(&t, p); err != nil {
		return err
	}
	if err := d.CheckTenantRoom(t.Name, len(p.Replicas)); err != nil {
		return err
	}
	added := make([]Partition, len(p.Replicas))
	for i, replicas := range p.Replicas {
		isr := only(replicas, d.live)
		added[i] = Partition{Leader: isr[0], Replicas: replicas, ISR: isr, Homes: make([]Home, len(replicas))}
	}
	t.Partitions = slices.Concat(t.Partitions, added)
	d.putTopic(&t)
	d.countPartitions(added, +1)
	d.countForTenant(t.Name, len(added))
	return nil
}

func (m *Image) checkPlacement(t *Topic, p Placement) *Error {
	if len(p.Replicas) == 0 {
		return Errorf(kerr.InvalidPartitions, "there must be at least one new partition")
	}
	factor := len(p.Replicas[0])
	if len(t.Partitions) > 0 {
		factor = t.ReplicationFactor()
	}
	for _, replicas := range p.Replicas {
		switch err := m.checkReplicas(replicas); {
		case err != nil:
			return err
		case len(replicas) != factor:
			return Errorf(kerr.InvalidReplicaAssignment, "a partition has %d replicas, and the topic's others have %d", len(replicas), factor)
		case !slices.ContainsFunc(replicas, m.live):
			return Errorf(kerr.InvalidReplicaAssignment, "a partition is assigned to brokers %v, and none of those is running", replicas)
		}
	}
	return m.checkRoom(p.Replicas, p.Limit)
}

func (m *Image) checkReplicas(replicas []int32) *Error {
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
	return nil
}

// checkRoom refuses new replicas that would give a broker more than limit.
func (m *Image) checkRoom(partitions [][]int32, limit int32) *Error {
	added := map[int32]int{}
	for _, replicas := range partitions {
		for _, node := range replicas {
			added[node]++
		}
	}
	for b := range m.Brokers() {
		if n := added[b.ID]; n > 0 && b.Replicas()+n > int(limit) {
			return Errorf(kerr.PolicyViolation, "broker %d holds %d partitions; %d more would pass max.partitions (%d)",
				b.ID, b.Replicas(), n, limit)
		}
	}
	return nil
}
