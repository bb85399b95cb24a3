package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleDescribeGroups(c *call, req *kmsg.DescribeGroupsRequest) {
	type described = kmsg.DescribeGroupsResponseGroup
	askEach(c, groupKind, kmsg.ACLOperationDescribe, req.Groups, func(i int) question[described] {
		return question[described]{
			ask:     func(g *group.Coordinator, done func(described)) { g.Describe(req.Version, req.Groups[i], done) },
			refusal: func(err *kerr.Error) described { return described{Group: req.Groups[i], ErrorCode: err.Code} },
		}
	}, func(groups []described) {
		for i, g := range groups {
			groups[i].AuthorizedOperations = c.groupOperations(g.Group, req.IncludeAuthorizedOperations, g.ErrorCode)
		}
		c.respond(&kmsg.DescribeGroupsResponse{Groups: groups})
	})
}
