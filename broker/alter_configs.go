package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/settings"
)

// handleAlterConfigs replaces all that is stored for each resource.
func handleAlterConfigs(c *call, req *kmsg.AlterConfigsRequest) {
	var changes []controller.AlterSettings
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, r := range req.Resources {
		change := controller.AlterSettings{Resource: settingsResource(r.ResourceType, r.ResourceName), Replace: true}
		for _, s := range r.Configs {
			change.Edits = append(change.Edits, settings.Edit{Name: s.Name, Value: s.Value})
		}
		changes = append(changes, change)
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName})
	}
	c.alterSettings(changes, req.ValidateOnly, func(outcomes []controller.Outcome) {
		for i, o := range outcomes {
			resp.Resources[i].ErrorCode, resp.Resources[i].ErrorMessage = o.Err.Wire()
		}
		c.respond(resp)
	})
}
