package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
	"millrace/engine"
)

// A groupListing is one coordinator's part of a ListGroups.
type groupListing struct {
	groups []kmsg.ListGroupsResponseGroup
	err    *kerr.Error
}

func handleListGroups(c *call, req *kmsg.ListGroupsRequest) {
	t := c.offsetsTopic()
	if t == nil {
		c.respond(listGroupsResponse(nil))
		return
	}
	q := question[groupListing]{
		ask: func(g *group.Coordinator, done func(groupListing)) {
			g.List(req.StatesFilter, req.TypesFilter, func(groups []kmsg.ListGroupsResponseGroup, err *kerr.Error) {
				done(groupListing{groups, err})
			})
		},
		refusal: func(err *kerr.Error) groupListing { return groupListing{err: err} },
	}
	parts, pending := make([]groupListing, len(t.Partitions)), len(t.Partitions)
	for i := range parts {
		q.toPartition(c, engine.LogID{Topic: t.ID, Partition: int32(i)}, func(part groupListing) {
			if parts[i], pending = part, pending-1; pending == 0 {
				c.respond(listGroupsResponse(parts))
			}
		})
	}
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
