package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
)

// handleDeleteACLs leaves the matching to the controller, since this node's image may lack a rule just made.
func handleDeleteACLs(c *call, req *kmsg.DeleteACLsRequest) {
	var changes controller.Request
	for _, f := range req.Filters {
		changes.Changes = append(changes.Changes, controller.DeleteRules{Filter: access.Filter{
			Type: f.ResourceType, Name: f.ResourceName, Pattern: f.ResourcePatternType,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		}})
	}
	c.submitUnless(c.forbidACLs(kmsg.ACLOperationAlter), changes, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrDeleteACLsResponse()
		for _, o := range outcomes {
			var out kmsg.DeleteACLsResponseResult
			out.ErrorCode, out.ErrorMessage = o.Err.Wire()
			for _, r := range o.Deleted {
				subject, details := controller.DescribeRule("delete", r)
				c.record(subject, nil, details...)
				out.MatchingACLs = append(out.MatchingACLs, deletedRule(r))
			}
			resp.Results = append(resp.Results, out)
		}
		c.respond(resp)
	})
}

func deletedRule(r access.Rule) kmsg.DeleteACLsResponseResultMatchingACL {
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: r.Type, ResourceName: r.Name, ResourcePatternType: r.Pattern,
		Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
	}
}
