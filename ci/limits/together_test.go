package limits

import "testing"

// The shares of memory add up: a node with its defaults is brought to each limit that holds memory, and kept there.
func TestAllLimitsTogether(t *testing.T) {
	row{shards: 2, secure: true, set: []string{"request.read.timeout.ms=10m"}, try: func(r *rig) {
		const spare = 500 // For the other steps.
		r.createTopic("wide", r.fitted()["max.partitions"]-spare)
		r.writeToEach("wide", r.fitted()["max.partitions"]-spare)
		r.mostACLs()
		mostProducers(r)
		r.fillGroups(0)
		mostTransactionalIDs(r)
		r.holdConnections(r.fitted()["max.connections"] - 50)
		largestInflated(r)
		largestProduce(r)
	}}.run(t)
}
