package acl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// A Filter picks the rules that meet all of its parts that are not empty.
type Filter struct {
	Scope
	Principals, Hosts []string
	Permission        kmsg.ACLPermissionType
	// Bearing also picks the rules that reach the principals and the resources by a wildcard or a prefix.
	Bearing bool
}

// Empty reports whether f picks every rule.
func (f Filter) Empty() bool {
	return f.Idle() && len(f.Resources)+len(f.Principals)+len(f.Hosts) == 0 && !f.Prefixed && f.Permission == 0
}

// Pick keeps the order of the rules.
func (f Filter) Pick(rules []access.Rule) []access.Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r access.Rule) bool {
		return !f.picksClient(r) || !f.picksResource(r) || !f.picksOperation(r) || f.Permission != 0 && f.Permission != r.Permission
	})
}

func (f Filter) picksClient(r access.Rule) bool {
	host, _ := ParseHost(r.Host)
	return (len(f.Principals) == 0 || slices.Contains(f.Principals, r.Principal) || f.Bearing && r.Principal == access.Everyone) &&
		(len(f.Hosts) == 0 || slices.Contains(f.Hosts, host))
}

func (f Filter) picksResource(r access.Rule) bool {
	prefixed := r.Pattern == kmsg.ACLResourcePatternTypePrefixed
	if len(f.Resources) == 0 {
		return prefixed || !f.Prefixed
	}
	return slices.ContainsFunc(f.Resources, func(named access.Resource) bool {
		reaches := prefixed && strings.HasPrefix(named.Name, r.Name) || !prefixed && r.Name == access.Wildcard
		return named == r.Resource && f.pattern(named) == r.Pattern || f.Bearing && named.Type == r.Type && reaches
	})
}

func (f Filter) picksOperation(r access.Rule) bool {
	return f.Idle() || slices.Contains(f.Operations, r.Operation) || f.Bearing && r.Operation == all ||
		slices.ContainsFunc(f.roles(), func(played role) bool { return slices.Contains(played[r.Type], r.Operation) })
}

// Sorted orders rules in place, by principal and then by resource.
func Sorted(rules []access.Rule) []access.Rule {
	slices.SortFunc(rules, func(a, b access.Rule) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Host, b.Host))
	})
	return rules
}
