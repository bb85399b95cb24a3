package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// errNoACLs is what Kafka says without an authorizer. MirrorMaker 2 expects that of its source.
var errNoACLs = metadata.Errorf(kerr.SecurityDisabled, "this cluster has no access rules: acl.mode is off")

// forbidACLs is the refusal, if there is one, of a request that reads or writes ACLs.
func (c *call) forbidACLs(op kmsg.ACLOperation) *metadata.Error {
	if !c.guarded() {
		return errNoACLs
	}
	return c.forbid(op, access.Cluster)
}

func handleDescribeACLs(c *call, req *kmsg.DescribeACLsRequest) {
	resp := kmsg.NewPtrDescribeACLsResponse()
	filter := access.Filter{
		Type: req.ResourceType, Name: req.ResourceName, Pattern: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	}
	refusal := c.forbidACLs(kmsg.ACLOperationDescribe)
	if err := filter.Check(); refusal == nil && err != nil {
		refusal = metadata.Errorf(kerr.InvalidRequest, "%v", err)
	}
	if resp.ErrorCode, resp.ErrorMessage = refusal.Wire(); refusal == nil {
		rules, _ := c.policy.Select(filter)
		resp.Resources = rulesByPattern(rules)
	}
	c.respond(resp)
}

// rulesByPattern groups rules, of which those with one pattern stand together.
func rulesByPattern(rules []access.Rule) (resources []kmsg.DescribeACLsResponseResource) {
	for i, r := range rules {
		if i == 0 || r.Resource != rules[i-1].Resource || r.Pattern != rules[i-1].Pattern {
			resources = append(resources, kmsg.DescribeACLsResponseResource{ResourceType: r.Type, ResourceName: r.Name, ResourcePatternType: r.Pattern})
		}
		last := &resources[len(resources)-1]
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	return resources
}
