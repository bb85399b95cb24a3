package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// maxRepeatedResources keeps an answer in proportion to what exists. A repeat can
// be honest: each may ask for other settings.
const maxRepeatedResources = 100

var errRepeatedResources = metadata.Errorf(kerr.InvalidRequest, "too many repeated resources")

func handleDescribeConfigs(c *call, req *kmsg.DescribeConfigsRequest) {
	image, resp := c.image(), kmsg.NewPtrDescribeConfigsResponse()
	seen, repeats := map[controller.Resource]bool{}, 0
	for _, r := range req.Resources {
		resource := settingsResource(r.ResourceType, r.ResourceName)
		if seen[resource] {
			repeats++
		}
		entries, err := []settings.Entry(nil), c.forbid(kmsg.ACLOperationDescribeConfigs, guardOf(resource))
		if err == nil && seen[resource] && repeats > maxRepeatedResources {
			err = errRepeatedResources
		} else if err == nil {
			entries, err = c.node.controller.Describe(image, resource, r.ConfigNames)
		}
		seen[resource] = true

		out := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		out.ErrorCode, out.ErrorMessage = err.Wire()
		for _, e := range entries {
			out.Configs = append(out.Configs, describedSetting(req, e))
		}
		resp.Resources = append(resp.Resources, out)
	}
	c.respond(resp)
}

func settingsResource(kind kmsg.ConfigResourceType, name string) controller.Resource {
	return controller.Resource{Kind: controller.ResourceKind(kind), Name: name}
}

// guardOf is the resource whose ACLs say who may read and change r's settings.
func guardOf(r controller.Resource) access.Resource {
	switch r.Kind {
	case controller.TopicResource:
		return access.Topic(r.Name)
	case controller.GroupResource:
		return access.Group(r.Name)
	default:
		return access.Cluster
	}
}

func describedSetting(req *kmsg.DescribeConfigsRequest, e settings.Entry) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name:       e.Name,
		Value:      e.Value,
		ReadOnly:   e.ReadOnly,
		IsDefault:  e.Source == settings.FromDefault,
		Source:     kmsg.ConfigSource(e.Source),
		ConfigType: kmsg.ConfigType(e.Type),
	}
	if req.IncludeDocumentation {
		out.Documentation = new(e.Documentation())
	}
	if req.IncludeSynonyms {
		for _, given := range e.Chain {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: given.Name, Value: &given.Value, Source: kmsg.ConfigSource(given.Source),
			})
		}
	}
	return out
}
