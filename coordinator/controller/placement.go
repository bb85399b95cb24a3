package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
)

func (p *planner) placement(replicas [][]int32) metadata.Placement {
	return metadata.Placement{Replicas: replicas, Limit: int32(p.limits.MaxPartitions)}
}

// spread places more partitions of a topic that has the existing ones.
func (p *planner) spread(existing []metadata.Partition, partitions, factor int) ([][]int32, *metadata.Error) {
	if err := p.checkSpread(partitions, factor); err != nil {
		return nil, err
	}
	p.dealt += partitions
	// Leaders come first, so that followers can make up for those who lead one more.
	d, replicas := p.newDealer(existing), make([][]int32, partitions)
	for i := range replicas {
		replicas[i] = d.extend(nil, 1)
	}
	for i := range replicas {
		replicas[i] = d.extend(replicas[i], factor)
	}
	return replicas, nil
}

// checkSpread refuses a number that cannot fit before anything of that size is built.
func (p *planner) checkSpread(partitions, factor int) *metadata.Error {
	room := 0
	for b := range p.Brokers() {
		room += max(p.limits.MaxPartitions-b.Replicas(), 0)
	}
	switch brokers := p.BrokerCount(); {
	case factor > brokers && factor <= p.voters:
		// Clients send a request again after this error.
		return metadata.Errorf(kerr.NotController, "the cluster is starting: %d of its %d voters have registered", brokers, p.voters)
	case factor > brokers:
		return metadata.Errorf(kerr.InvalidReplicationFactor, "replication factor %d needs as many brokers, and the cluster has %d", factor, brokers)
	case p.runningBrokers() == 0:
		return metadata.Errorf(kerr.InvalidReplicationFactor, "none of the cluster's %d brokers is running", brokers)
	case partitions > room/factor:
		return metadata.Errorf(kerr.PolicyViolation, "%d more partitions would pass max.partitions (%d); there is room for %d",
			partitions, p.limits.MaxPartitions, room/factor)
	case p.dealt >= max(p.limits.MaxPartitions, fullWork): // Placing holds up the controller's loop.
		return metadata.Errorf(kerr.PolicyViolation, "the request has already asked for %d partitions; split it", p.dealt)
	}
	return nil
}

func (p *planner) runningBrokers() (n int) {
	for b := range p.Brokers() {
		if !b.Fenced {
			n++
		}
	}
	return n
}
