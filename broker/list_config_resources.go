package broker

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// settingsKinds are the kinds of resource that Kafka lists. There are no loggers or
// client metrics with settings here.
var settingsKinds = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeTopic,
}

// listableKinds adds tenants. They are listed only when asked for, since Kafka's clients do not know the type.
var listableKinds = append(slices.Clip(settingsKinds), access.TenantResource)

func handleListConfigResources(c *call, req *kmsg.ListConfigResourcesRequest) {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	if !c.may(kmsg.ACLOperationDescribeConfigs, access.Cluster) {
		resp.ErrorCode = kerr.ClusterAuthorizationFailed.Code
	} else if slices.ContainsFunc(req.ResourceTypes, func(kind int8) bool { return !slices.Contains(listableKinds, kmsg.ConfigResourceType(kind)) }) {
		resp.ErrorCode = kerr.UnsupportedVersion.Code
	}
	if resp.ErrorCode != 0 || req.Version == 0 { // Version 0 asks only for client metrics.
		c.respond(resp)
		return
	}
	for _, kind := range listableKinds {
		if !slices.Contains(req.ResourceTypes, int8(kind)) && (len(req.ResourceTypes) > 0 || kind == access.TenantResource) {
			continue
		}
		for _, name := range resourceNames(c.image(), kind) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	c.respond(resp)
}

func resourceNames(image *metadata.Image, kind kmsg.ConfigResourceType) (names []string) {
	switch kind {
	case kmsg.ConfigResourceTypeGroupConfig:
		names = slices.Collect(image.GroupsWithSettings())
	case kmsg.ConfigResourceTypeBroker:
		for b := range image.Brokers() {
			names = append(names, strconv.Itoa(int(b.ID)))
		}
	case access.TenantResource:
		for t := range image.Tenants() {
			names = append(names, t.Name)
		}
	case kmsg.ConfigResourceTypeTopic:
		for t := range image.Topics() {
			names = append(names, t.Name)
		}
	}
	return names
}
