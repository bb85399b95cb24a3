package access

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Client is who asks, and from where.
type Client struct {
	Principal string     // Such as "User:alice".
	Host      netip.Addr // Unmapped.
}

const (
	// UserPrefix makes a principal of a user's name.
	UserPrefix = "User:"
	// Anonymous is the principal of a client that has not logged in.
	Anonymous = UserPrefix + "ANONYMOUS"
	// Self is the principal of a node that reads for its own needs. It is no user, so no
	// login or certificate can give it.
	Self = "Node:self"
)

// A Resource is what an operation is done to.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster is the one resource of its type.
var Cluster = Resource{kmsg.ACLResourceTypeCluster, "kafka-cluster"}

// Topic is the resource of a topic.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group is the resource of a group.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// TransactionalID is the resource of a transactional id.
func TransactionalID(id string) Resource { return Resource{kmsg.ACLResourceTypeTransactionalId, id} }

func (r Resource) String() string { return fmt.Sprintf("%s %.249q", words(r.Type), r.Name) }

// words turns TRANSACTIONAL_ID into "transactional id".
func words(constant fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", " ")
}

// TwoPhaseCommit is the operation of KIP-939, which kmsg has no name for.
const TwoPhaseCommit kmsg.ACLOperation = 15

// An operationSet has the bit 1<<op for each operation op in it.
type operationSet int32

func setOf(ops ...kmsg.ACLOperation) (set operationSet) {
	for _, op := range ops {
		set |= 1 << op
	}
	return set
}

// operationsOn lists the operations that mean something for each type of resource.
var operationsOn = map[kmsg.ACLResourceType]operationSet{
	kmsg.ACLResourceTypeTopic: setOf(kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs),
	kmsg.ACLResourceTypeGroup: setOf(kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs),
	kmsg.ACLResourceTypeCluster: setOf(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite),
	kmsg.ACLResourceTypeTransactionalId: setOf(kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, TwoPhaseCommit),
	kmsg.ACLResourceTypeDelegationToken: setOf(kmsg.ACLOperationDescribe),
	kmsg.ACLResourceTypeUser:            setOf(kmsg.ACLOperationCreateTokens, kmsg.ACLOperationDescribeTokens),
}
