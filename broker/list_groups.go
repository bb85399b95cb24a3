package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
)

// A groupListing is one coordinator's part of a ListGroups.
type groupListing struct {
	groups []kmsg.ListGroupsResponseGroup
	err    *kerr.Error
}

func handleListGroups(c *call, req *kmsg.ListGroupsRequest) {
	q := question[groupListing]{
		ask: func(g *group.Coordinator, done func(groupListing)) {
			g.List(req.StatesFilter, req.TypesFilter, func(groups []kmsg.ListGroupsResponseGroup, err *kerr.Error) {
				done(groupListing{groups, err})
			})
		},
		refusal: func(err *kerr.Error) groupListing { return groupListing{err: err} },
	}
	q.toAll(c, groupKind, func(parts []groupListing) {
		resp := listGroupsResponse(parts)
		if !c.mayQuietly(kmsg.ACLOperationDescribe, access.Cluster) {
			resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return c.hidden(access.Group(g.Group)) })
		}
		c.respond(resp)
	})
}

// listGroupsResponse lists all of this node's groups, or none. Those of a partition
// that it does not lead are another's to list.
func listGroupsResponse(parts []groupListing) *kmsg.ListGroupsResponse {
	resp := kmsg.NewPtrListGroupsResponse()
	for _, part := range parts {
		if part.err != nil && part.err != kerr.NotCoordinator {
			return &kmsg.ListGroupsResponse{ErrorCode: part.err.Code}
		}
		resp.Groups = append(resp.Groups, part.groups...)
	}
	return resp
}
