package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
)

func (p *planner) placement(replicas [][]int32) metadata.Placement {
	return metadata.Placement{Replicas: replicas, Limit: int32(p.limits.MaxPartitions)}
}

// spread deals partitions out to the brokers in turn, the least loaded first. It
// refuses a number that cannot fit before it builds anything of that size.
func (p *planner) spread(partitions, factor int) ([][]int32, *metadata.Error) {
	brokers := slices.SortedStableFunc(p.Brokers(), func(a, b metadata.Broker) int { return cmp.Compare(a.Replicas(), b.Replicas()) })
	if factor > len(brokers) {
		return nil, metadata.Errorf(kerr.InvalidReplicationFactor, "replication factor %d needs as many brokers, and the cluster has %d", factor, len(brokers))
	}
	room := 0
	for _, b := range brokers {
		room += max(p.limits.MaxPartitions-b.Replicas(), 0)
	}
	if partitions > room/factor {
		return nil, metadata.Errorf(kerr.PolicyViolation, "%d more partitions would pass max.partitions (%d); there is room for %d",
			partitions, p.limits.MaxPartitions, room/factor)
	}
	replicas := make([][]int32, partitions)
	for i := range replicas {
		for j := range factor {
			replicas[i] = append(replicas[i], brokers[(i+j)%len(brokers)].ID)
		}
	}
	return replicas, nil
}
