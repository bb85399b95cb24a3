package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

func handleCreateACLs(c *call, req *kmsg.CreateACLsRequest) {
	var changes controller.Request
	for _, r := range req.Creations {
		changes.Changes = append(changes.Changes, controller.CreateRule{Rule: access.Rule{
			Resource: access.Resource{Type: r.ResourceType, Name: r.ResourceName}, Pattern: r.ResourcePatternType,
			Principal: r.Principal, Host: r.Host, Operation: r.Operation, Permission: r.PermissionType,
		}})
	}
	c.submitUnless(c.forbidACLs(kmsg.ACLOperationAlter), changes, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrCreateACLsResponse()
		resp.Results = make([]kmsg.CreateACLsResponseResult, len(outcomes))
		for i, o := range outcomes {
			resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = o.Err.Wire()
		}
		c.respond(resp)
	})
}

// submitUnless is submit, or gives every change the refusal if there is one.
func (c *call) submitUnless(refusal *metadata.Error, req controller.Request, done func([]controller.Outcome)) {
	c.submitSome(req, slices.Repeat([]*metadata.Error{refusal}, len(req.Changes)), done)
}
