package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func handleIncrementalAlterConfigs(c *call, req *kmsg.IncrementalAlterConfigsRequest) {
	var changes []controller.AlterSettings
	for _, r := range req.Resources {
		change := controller.AlterSettings{Resource: settingsResource(r.ResourceType, r.ResourceName)}
		for _, s := range r.Configs {
			change.Edits = append(change.Edits, settings.Edit{Name: s.Name, Op: settings.Op(s.Op), Value: s.Value})
		}
		changes = append(changes, change)
	}
	c.alterSettings(changes, req.ValidateOnly, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
		for i, r := range req.Resources {
			out := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
			out.ErrorCode, out.ErrorMessage = outcomes[i].Err.Wire()
			resp.Resources = append(resp.Resources, out)
		}
		c.respond(resp)
	})
}

// alterSettings submits those of the changes that the client may make.
func (c *call) alterSettings(changes []controller.AlterSettings, validateOnly bool, done func([]controller.Outcome)) {
	req, refusals := controller.Request{ValidateOnly: validateOnly}, make([]*metadata.Error, len(changes))
	for i, change := range changes {
		req.Changes, refusals[i] = append(req.Changes, change), c.forbidAlteration(change)
	}
	c.submitSome(req, refusals, done)
}

// forbidAlteration asks, of whoever changes the mode or the superusers, what it would to change an ACL.
func (c *call) forbidAlteration(change controller.AlterSettings) *metadata.Error {
	refusal := c.forbid(kmsg.ACLOperationAlterConfigs, guardOf(change.Resource))
	if refusal == nil && change.Guards() {
		return c.forbid(kmsg.ACLOperationAlter, access.Cluster)
	}
	return refusal
}
