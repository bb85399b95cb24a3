package broker

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// Unless the rules are enforced, a client may do all that a resource allows.
const (
	commonOperations      = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	allResourceOperations = commonOperations | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter
	allGroupOperations    = commonOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
	allTopicOperations    = allResourceOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	allClusterOperations  = allResourceOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

// operationsUntold stands in an answer that does not say what the client may do.
const operationsUntold = math.MinInt32

// operations is those of all that the client may do to r, a bit for each (KIP-430).
func (c *call) operations(r access.Resource, all int32) int32 {
	if policy := c.image().Policy(); policy.Mode() == access.Enforce {
		return policy.Operations(c.conn.who, r)
	}
	return all
}

func (c *call) topicOperations(name string) int32 {
	return c.operations(access.Topic(name), allTopicOperations)
}

func (c *call) clusterOperations() int32 {
	if !c.may(kmsg.ACLOperationDescribe, access.Cluster) {
		return 0
	}
	return c.operations(access.Cluster, allClusterOperations)
}

// groupOperations tells only of a group that was described.
func (c *call) groupOperations(id string, asked bool, errorCode int16) int32 {
	if !asked || errorCode != 0 {
		return operationsUntold
	}
	return c.operations(access.Group(id), allGroupOperations)
}
