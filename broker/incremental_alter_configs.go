package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/settings"
)

func handleIncrementalAlterConfigs(c *call, req *kmsg.IncrementalAlterConfigsRequest) {
	changes := controller.Request{ValidateOnly: req.ValidateOnly}
	for _, r := range req.Resources {
		change := controller.AlterSettings{Resource: settingsResource(r.ResourceType, r.ResourceName)}
		for _, s := range r.Configs {
			change.Edits = append(change.Edits, settings.Edit{Name: s.Name, Op: settings.Op(s.Op), Value: s.Value})
		}
		changes.Changes = append(changes.Changes, change)
	}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
		for i, r := range req.Resources {
			out := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
			out.ErrorCode, out.ErrorMessage = outcomes[i].Err.Wire()
			resp.Resources = append(resp.Resources, out)
		}
		c.respond(resp)
	})
}
