package broker

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// operationsUntold stands in an answer that does not say what the client may do.
const operationsUntold = math.MinInt32

// operations is those that the client may do to r, a bit for each (KIP-430).
func (c *call) operations(r access.Resource) int32 { return c.policy.Operations(c.conn.who, r) }

func (c *call) topicOperations(name string) int32 { return c.operations(access.Topic(name)) }

func (c *call) clusterOperations() int32 {
	if !c.may(kmsg.ACLOperationDescribe, access.Cluster) {
		return 0
	}
	return c.operations(access.Cluster)
}

// groupOperations tells only of a group that was described.
func (c *call) groupOperations(id string, asked bool, errorCode int16) int32 {
	if !asked || errorCode != 0 {
		return operationsUntold
	}
	return c.operations(access.Group(id))
}
