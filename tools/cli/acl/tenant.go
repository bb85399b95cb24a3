package acl

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// TenantRules give a tenant the run of the names under its prefix. Its limits and quotas
// are changed by rights on the cluster, of which it gets none. Nor may it commit in two
// phases, which would hold a transaction open past any timeout.
func TenantRules(t access.Tenant) (rules []access.Rule) {
	for _, step := range []Step{
		{Resource: access.Topic(t.Prefix), Operation: all},
		{Resource: access.Group(t.Prefix), Operation: all},
		{Resource: access.TransactionalID(t.Prefix), Operation: write},
	} {
		rules = append(rules, access.Rule{
			Resource: step.Resource, Pattern: kmsg.ACLResourcePatternTypePrefixed,
			Principal: access.UserPrefix + t.Name, Host: access.Wildcard, Operation: step.Operation, Permission: allow,
		})
	}
	return rules
}

// OpenBeyond finds a rule for everyone that lets a tenant at a name outside its prefix.
func OpenBeyond(rules []access.Rule, t access.Tenant) (access.Rule, bool) {
	for _, r := range (Filter{Principals: []string{access.Everyone}, Permission: allow}).Pick(rules) {
		if r.Type != cluster && !strings.HasPrefix(r.Name, t.Prefix) {
			return r, true
		}
	}
	return access.Rule{}, false
}

// ClusterRight finds a rule that lets a principal do anything to the cluster but write idempotently.
func ClusterRight(rules []access.Rule, principal string) (access.Rule, bool) {
	onCluster := Filter{Scope: Scope{Resources: []access.Resource{access.Cluster}}, Principals: []string{principal}, Permission: allow, Bearing: true}
	for _, r := range onCluster.Pick(rules) {
		if r.Operation != kmsg.ACLOperationIdempotentWrite {
			return r, true
		}
	}
	return access.Rule{}, false
}
