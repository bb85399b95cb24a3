package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// These keep an answer in proportion to what exists. A repeat can be honest, since each may
// ask for other settings, and any name is that of a group with the default ones.
const (
	maxRepeatedResources = 100
	maxUnsetGroups       = 1000
)

var (
	errRepeatedResources = metadata.Errorf(kerr.InvalidRequest, "too many repeated resources")
	errUnsetGroups       = metadata.Errorf(kerr.InvalidRequest, "a request may name %d groups that have no settings of their own; split it", maxUnsetGroups)
)

// A resourceTally counts what one request has had described.
type resourceTally struct {
	seen                 map[controller.Resource]bool
	repeats, unsetGroups int
}

// add returns a refusal if r is one too many.
func (t *resourceTally) add(image *metadata.Image, r controller.Resource) *metadata.Error {
	switch {
	case t.seen[r]:
		if t.repeats++; t.repeats > maxRepeatedResources {
			return errRepeatedResources
		}
	case r.Kind == controller.GroupResource && len(image.GroupSettings(r.Name)) == 0:
		if t.unsetGroups++; t.unsetGroups > maxUnsetGroups {
			return errUnsetGroups
		}
	}
	t.seen[r] = true
	return nil
}

func handleDescribeConfigs(c *call, req *kmsg.DescribeConfigsRequest) {
	image, resp := c.image(), kmsg.NewPtrDescribeConfigsResponse()
	tally := resourceTally{seen: map[controller.Resource]bool{}}
	for _, r := range req.Resources {
		resource := settingsResource(r.ResourceType, r.ResourceName)
		entries, err := []settings.Entry(nil), c.forbid(kmsg.ACLOperationDescribeConfigs, guardOf(resource))
		if err == nil {
			err = tally.add(image, resource) // Only now, or the count would tell of groups that are hidden.
		}
		if err == nil {
			entries, err = c.node.controller.Describe(image, resource, r.ConfigNames)
		}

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
