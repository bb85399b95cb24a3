package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
)

func handleConsumerGroupDescribe(c *call, req *kmsg.ConsumerGroupDescribeRequest) {
	type described = kmsg.ConsumerGroupDescribeResponseGroup
	askEach(c, groupKind, kmsg.ACLOperationDescribe, req.Groups, func(i int) question[described] {
		return question[described]{
			ask:     func(g *group.Coordinator, done func(described)) { g.DescribeConsumer(req.Groups[i], done) },
			refusal: func(err *kerr.Error) described { return described{Group: req.Groups[i], ErrorCode: err.Code} },
		}
	}, func(groups []described) {
		for i, g := range groups {
			if err := c.forbidGroupTopics(g.Members); err != nil {
				g = described{Group: g.Group}
				g.ErrorCode, g.ErrorMessage = err.Wire()
			}
			g.AuthorizedOperations = c.groupOperations(g.Group, req.IncludeAuthorizedOperations, g.ErrorCode)
			groups[i] = g
		}
		c.respond(&kmsg.ConsumerGroupDescribeResponse{Groups: groups})
	})
}

// forbidGroupTopics refuses a description that names a topic which the client may not describe.
// Kafka looks only at assignments, which tells whether a subscribed topic exists.
func (c *call) forbidGroupTopics(members []kmsg.ConsumerGroupDescribeResponseGroupMember) *metadata.Error {
	if !c.guarded() {
		return nil
	}
	var names []string
	for _, m := range members {
		names = append(names, m.SubscribedTopics...)
		for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
			names = append(names, t.Topic)
		}
	}
	slices.Sort(names)
	if !c.mayDescribeAll(slices.Compact(names)) {
		return metadata.Errorf(kerr.TopicAuthorizationFailed, "the group reads a topic that the access rules do not let this client describe")
	}
	return nil
}

// mayDescribeAll tells the audit log of each topic that is denied.
func (c *call) mayDescribeAll(topics []string) bool {
	all := true
	for _, name := range topics {
		all = c.may(kmsg.ACLOperationDescribe, access.Topic(name)) && all
	}
	return all
}
