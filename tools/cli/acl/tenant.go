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

// OpenWithin picks the rules that let anyone but a tenant at a name under its prefix.
func OpenWithin(rules []access.Rule, t access.Tenant) (open []access.Rule) {
	for _, r := range rules {
		if r.Permission == allow && r.Principal != access.UserPrefix+t.Name && reachesInto(r, t.Prefix) {
			open = append(open, r)
		}
	}
	return Sorted(open)
}

func reachesInto(r access.Rule, prefix string) bool {
	switch {
	case r.Type == cluster: // These rights on it hold for every topic.
		return r.Operation == all || r.Operation == create || r.Operation == kmsg.ACLOperationDelete
	case r.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return strings.HasPrefix(r.Name, prefix) || strings.HasPrefix(prefix, r.Name)
	}
	return strings.HasPrefix(r.Name, prefix) || r.Name == access.Wildcard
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
