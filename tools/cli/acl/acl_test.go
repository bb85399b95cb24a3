package acl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

const deny = kmsg.ACLPermissionTypeDeny

func on(resources ...access.Resource) []access.Resource { return resources }

func doing(op kmsg.ACLOperation, r access.Resource, prefixed bool) Scope {
	return Scope{Resources: on(r), Operations: []kmsg.ACLOperation{op}, Prefixed: prefixed}
}

func rulesOf(t *testing.T, permission kmsg.ACLPermissionType, user string, s Scope) []access.Rule {
	t.Helper()
	rules, err := s.Rules(permission, []string{Principal(user)}, []string{access.Wildcard})
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func wantRules(t *testing.T, rules []access.Rule, want ...string) {
	t.Helper()
	var got []string
	for _, r := range rules {
		got = append(got, Sentence(r))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOperationsReadInKafkasSpellingsToo(t *testing.T) {
	for text, want := range map[string]kmsg.ACLOperation{
		"read": read, "ALL": all, "DescribeConfigs": kmsg.ACLOperationDescribeConfigs, "IDEMPOTENT_WRITE": kmsg.ACLOperationIdempotentWrite,
		"two-phase-commit": access.TwoPhaseCommit, "any": 0, "unknown": 0, "": 0,
	} {
		if got, err := ParseOperation(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestAHostIsAnAddressNeverAName(t *testing.T) {
	for text, want := range map[string]string{
		"*": "*", "10.0.0.7": "10.0.0.7", "0:0:0:0:0:0:0:1": "::1", "10.1.2.3/8": "10.0.0.0/8",
		"localhost": "", "10.0.0.*": "", "10.0.0.7:9092": "", "": "",
	} {
		if got, err := ParseHost(" " + text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestAPrincipalSurvivesTheCommandLine(t *testing.T) {
	for principal, want := range map[string]string{"User:alice": "alice", "User:-x": "User:-x", "User:User:x": "User:User:x"} {
		if got := Argument(principal); got != want || Principal(got) != principal {
			t.Errorf("%s: got %s, which reads as %s", principal, got, Principal(got))
		}
	}
}

func TestDenyingAProducerDoesNotBlindAConsumer(t *testing.T) {
	producing := Scope{Resources: on(access.Topic("t")), Producer: true}
	wantRules(t, rulesOf(t, allow, "a", producing), "allow User:a write on topic t", "allow User:a create on topic t", "allow User:a describe on topic t")
	wantRules(t, rulesOf(t, deny, "a", producing), "deny User:a write on topic t")
}

func TestARuleThatCouldNeverApplyIsRefused(t *testing.T) {
	for want, s := range map[string]Scope{
		"name a resource":          {Producer: true},
		"say what to allow":        {Resources: on(access.Cluster)},
		"--group is left over":     {Resources: on(access.Group("g")), Producer: true},
		"group has no operation":   doing(write, access.Group("g"), false),
		"--topic logs. --prefixed": doing(read, access.Topic("logs.*"), false),
		"only without --prefixed":  doing(read, access.Topic("*"), true),
	} {
		if _, err := s.Rules(allow, []string{"User:a"}, []string{"*"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyAListingReachesPastTheExactNames(t *testing.T) {
	logs := access.Topic("logs")
	rules := slices.Concat(
		rulesOf(t, allow, "a", doing(read, logs, false)), rulesOf(t, allow, "a", doing(read, logs, true)),
		rulesOf(t, deny, "*", doing(all, access.Topic("*"), false)),
		rulesOf(t, allow, "b", doing(read, logs, false)), rulesOf(t, allow, "a", doing(read, access.Group("logs"), false)))
	f := Filter{Scope: doing(read, logs, false), Principals: []string{"User:a"}}
	wantRules(t, f.Pick(rules), "allow User:a read on topic logs")
	f.Prefixed = true
	wantRules(t, f.Pick(rules), "allow User:a read on topic prefix logs")
	f.Prefixed, f.Bearing = false, true
	wantRules(t, f.Pick(rules), "allow User:a read on topic logs", "allow User:a read on topic prefix logs", "deny User:* all on topic '*'")
}

func TestAnExplanationNamesTheRuleInTheWay(t *testing.T) {
	orders := access.Topic("orders")
	steps, _ := Scope{Resources: on(orders), Producer: true}.Steps()
	explain := func(rules []access.Rule) []Finding {
		return Explain(access.NewPolicy(access.Enforce, nil, rules), access.Client{Principal: "User:a"}, steps)
	}
	rules := rulesOf(t, allow, "a", doing(write, orders, false))
	if findings := explain(rules); !Allowed(findings) {
		t.Errorf("a producer needs only to write, but got %+v", findings)
	}
	findings := explain(append(rules, rulesOf(t, deny, "*", doing(describe, access.Topic("ord"), true))...))
	want := "millrace acl delete '*' --topic ord --prefixed --host '*' --operation describe --permission deny"
	if Allowed(findings) || findings[1].Remedy != want {
		t.Errorf("got %+v, want a denial with %s", findings, want)
	}
}

func TestATenantsRulesEndAtItsPrefix(t *testing.T) {
	acme := access.Tenant{Name: "acme", Prefix: "acme."}
	policy := access.NewPolicy(access.Enforce, nil, TenantRules(acme))
	outside := on(access.Topic("acme"), access.Topic("x.acme."), access.Group("acmex"), access.TransactionalID("other"), access.Cluster)
	for _, r := range outside {
		for _, op := range operationsOn(r.Type) {
			if policy.Decide(access.Client{Principal: "User:acme"}, op, r).Allowed {
				t.Errorf("it may %v %v", op, r)
			}
		}
	}
	for _, test := range []struct {
		user  string
		scope Scope
		want  string // Whether it opens other names, and the cluster.
	}{
		{"*", doing(read, access.Topic("acme.news"), false), "false false"},
		{"*", doing(read, access.Topic("ac"), true), "true false"},
		{"*", doing(kmsg.ACLOperationIdempotentWrite, access.Cluster, false), "false false"},
		{"*", doing(describe, access.Cluster, false), "false true"},
		{"other", doing(all, access.Cluster, false), "false false"},
	} {
		rules := rulesOf(t, allow, test.user, test.scope)
		_, beyond := OpenBeyond(rules, acme)
		_, right := ClusterRight(rules, "User:acme")
		if got := fmt.Sprint(beyond, right); got != test.want {
			t.Errorf("%s: got %s, want %s", Sentence(rules[0]), got, test.want)
		}
	}
}

func TestOthersRulesThatReachUnderAPrefixAreFound(t *testing.T) {
	shop := access.Tenant{Name: "shop", Prefix: "shop."}
	for _, c := range []struct {
		permission kmsg.ACLPermissionType
		user       string
		scope      Scope
		want       bool
	}{
		{allow, "bob", doing(read, access.Topic("shop.orders"), false), true},
		{allow, "bob", doing(read, access.Group("shop.eu."), true), true},
		{allow, "bob", doing(write, access.TransactionalID("sh"), true), true},
		{allow, "*", doing(read, access.Topic("*"), false), true},
		{allow, "bob", doing(create, access.Cluster, false), true},
		{allow, "bob", doing(describe, access.Cluster, false), false},
		{allow, "bob", doing(read, access.Topic("shop"), false), false},
		{allow, "bob", doing(read, access.Topic("shops"), true), false},
		{allow, "shop", doing(read, access.Topic("shop.orders"), false), false},
		{deny, "bob", doing(read, access.Topic("shop.orders"), false), false},
	} {
		if got := OpenWithin(rulesOf(t, c.permission, c.user, c.scope), shop); (len(got) > 0) != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
