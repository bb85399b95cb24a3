package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
)

// An estate is all in a cluster that may belong to a tenant.
type estate struct {
	enforcement
	rules  []access.Rule
	logins map[string]login
	quotas map[access.Entity]rates
	topics kadm.TopicDetails
	groups []string // Sorted.
	// groupsErr is why some node did not list its groups.
	groupsErr error
}

func (c *cluster) estate(ctx context.Context) (e *estate, err error) {
	e = new(estate)
	if e.enforcement, e.rules, err = c.policy(ctx); err != nil {
		return nil, err
	}
	if e.logins, err = c.logins(ctx); err != nil {
		return nil, err
	}
	if e.quotas, err = c.quotas(ctx); err != nil {
		return nil, err
	}
	if e.topics, err = c.admin.ListTopics(ctx); err != nil {
		return nil, refused("the list of topics", err, "")
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	listed, err := c.admin.ListGroups(ctx)
	e.groups, e.groupsErr = listed.Groups(), refused("the list of groups", err, "")
	return e, nil
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(append([]string{}, names...), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (e *estate) topicsOf(t access.Tenant) []string { return withPrefix(e.topics.Names(), t.Prefix) }
func (e *estate) groupsOf(t access.Tenant) []string { return withPrefix(e.groups, t.Prefix) }

// rulesOf are those that name the tenant's user, whoever added them.
func (e *estate) rulesOf(t access.Tenant) []access.Rule {
	return acl.Filter{Principals: []string{access.UserPrefix + t.Name}}.Pick(e.rules)
}

// overreach says how a tenant could see past its prefix or raise its own limits; empty if it could not.
func (e *estate) overreach(t access.Tenant) string {
	principal := access.UserPrefix + t.Name
	if e.isSuperuser(principal) {
		return "it is a superuser"
	}
	if r, found := acl.ClusterRight(e.rules, principal); found {
		return "it has rights on the cluster, by the rule: " + acl.Sentence(r)
	}
	return ""
}

// openings are the rules that let others under a tenant's prefix. A superuser's add nothing.
func (e *estate) openings(t access.Tenant) []access.Rule {
	return slices.DeleteFunc(acl.OpenWithin(e.rules, t), func(r access.Rule) bool { return r.Principal != access.Everyone && e.isSuperuser(r.Principal) })
}

func (e *estate) noteOpenings(cmd *cobra.Command, t access.Tenant) {
	if open := e.openings(t); len(open) > 0 {
		notef(cmd, "%v is open to others by %s", tenantResource(t.Name), someRules(open))
	}
}

func someRules(rules []access.Rule) string {
	return counted(len(rules), "rule") + ", such as: " + acl.Sentence(rules[0])
}

// unused reports whether a tenant has no rule, no topic and no group.
func (e *estate) unused(t access.Tenant) bool {
	return len(e.rulesOf(t))+len(e.topicsOf(t))+len(e.groupsOf(t)) == 0
}

// noteBlindness warns a caller from whom brokers may hide a tenant's topics, which they do without a word.
func (e *estate) noteBlindness(cmd *cobra.Command, c *cluster) {
	if self := c.security.Principal(); e.is(access.Enforce) && self != "" && !e.isSuperuser(self) {
		notef(cmd, "%s is not a superuser, so only the topics that it may describe are counted", self)
	}
}

// finished reports whether a tenant's creation ran to its end.
func (e *estate) finished(t access.Tenant) bool {
	own := e.rulesOf(t)
	lacks := func(r access.Rule) bool { return !slices.Contains(own, r) }
	return e.logins[t.Name] != nil && (e.is(access.Off) || !slices.ContainsFunc(acl.TenantRules(t), lacks))
}
