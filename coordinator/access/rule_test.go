package access

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var sampleRule = Rule{Topic("t"), literal, "User:a", Wildcard, kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow}

func TestBadRulesAreRefused(t *testing.T) {
	long := strings.Repeat(":", MaxNameBytes)
	if r := (Rule{Topic(long), prefixed, long, long, TwoPhaseCommit, kmsg.ACLPermissionTypeDeny}); r.Check() != nil {
		t.Errorf("the largest rule: %v", r.Check())
	}
	for want, spoilers := range map[string][]func(*Rule){
		"resource type": {func(r *Rule) { r.Type = kmsg.ACLResourceTypeAny }, func(r *Rule) { r.Type = -1 }},
		"pattern type":  {func(r *Rule) { r.Pattern = match }},
		"operation":     {func(r *Rule) { r.Operation = kmsg.ACLOperationAny }, func(r *Rule) { r.Operation = 16 }},
		"permission":    {func(r *Rule) { r.Permission = kmsg.ACLPermissionTypeAny }},
		"empty":         {func(r *Rule) { r.Name = "" }, func(r *Rule) { r.Host = "" }},
		"1024 bytes":    {func(r *Rule) { r.Name += long }, func(r *Rule) { r.Principal += long }, func(r *Rule) { r.Host += long }},
		"kafka-cluster": {func(r *Rule) { r.Type = kmsg.ACLResourceTypeCluster }},
		"User:NAME":     {func(r *Rule) { r.Principal = "a" }},
		"valid network": {func(r *Rule) { r.Host = "10.0.0.0/33" }, func(r *Rule) { r.Host = "::ffff:10.0.0.0/104" }},
	} {
		for _, spoil := range spoilers {
			r := sampleRule
			spoil(&r)
			if err := r.Check(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v: got %v, want %q", r, err, want)
			}
		}
	}
}

func TestDenialHoldsHoweverTheSocketSpellsTheAddress(t *testing.T) {
	for host, client := range map[string]string{"10.0.0.0/8": "::ffff:10.0.0.1", "[fe80::1]": "fe80::1%eth0"} {
		deny := sampleRule
		deny.Host, deny.Permission = host, kmsg.ACLPermissionTypeDeny
		p := NewPolicy(Enforce, nil, []Rule{sampleRule, deny})
		if got := p.Decide(Client{"User:a", netip.MustParseAddr(client)}, kmsg.ACLOperationRead, Topic("t")); got.Reason != DeniedByRule {
			t.Errorf("%s: %v", client, got)
		}
	}
}

func TestVerdictQuotesItsRule(t *testing.T) {
	r := sampleRule
	r.Resource, r.Pattern = TransactionalID("a\n\x1b"), prefixed
	want := `allowed by the rule: allow "User:a" READ on transactional id prefix "a\n\x1b" from host "*"`
	if got := (Verdict{true, AllowedByRule, r}).String(); got != want {
		t.Errorf("got %s", got)
	}
}
