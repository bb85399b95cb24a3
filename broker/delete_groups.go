package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

// handleDeleteGroups answers once for a group that is named twice.
func handleDeleteGroups(c *call, req *kmsg.DeleteGroupsRequest) {
	seen := map[string]bool{}
	ids := slices.DeleteFunc(req.Groups, func(id string) (repeat bool) {
		repeat, seen[id] = seen[id], true
		return repeat
	})
	askEach(c, groupKind, kmsg.ACLOperationDelete, ids, func(i int) question[*kerr.Error] {
		return question[*kerr.Error]{
			ask:     func(g *group.Coordinator, done func(*kerr.Error)) { g.Delete(ids[i], done) },
			refusal: func(err *kerr.Error) *kerr.Error { return err },
		}
	}, func(errs []*kerr.Error) {
		resp := kmsg.NewPtrDeleteGroupsResponse()
		for i, err := range errs {
			c.recordCode(groupSubject(ids[i]), "delete", codeOf(err))
			resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: ids[i], ErrorCode: codeOf(err)})
		}
		c.respond(resp)
	})
}
