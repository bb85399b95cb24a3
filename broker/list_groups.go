package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
)

func handleListGroups(c *call, req *kmsg.ListGroupsRequest) {
	type listed = kmsg.ListGroupsResponseGroup
	listAll(c, groupKind, func(g *group.Coordinator, done func([]listed, *kerr.Error)) {
		g.List(req.StatesFilter, req.TypesFilter, done)
	}, func(groups []listed, err *kerr.Error) {
		if !c.mayQuietly(kmsg.ACLOperationDescribe, access.Cluster) {
			groups = slices.DeleteFunc(groups, func(g listed) bool { return c.hidden(access.Group(g.Group)) })
		}
		c.respond(&kmsg.ListGroupsResponse{ErrorCode: codeOf(err), Groups: groups})
	})
}
