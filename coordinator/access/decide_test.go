package access

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// hostsOf says which of the clients' addresses each spelling of a rule's host stands for.
var hostsOf = map[string][]string{
	"*":                      {"10.0.0.1", "10.0.1.1", "192.168.0.1", "2001:db8::1"},
	"10.0.0.1":               {"10.0.0.1"},
	"10.0.0.77/24":           {"10.0.0.1"},
	"10.0.0.0/8":             {"10.0.0.1", "10.0.1.1"},
	"0.0.0.0/0":              {"10.0.0.1", "10.0.1.1", "192.168.0.1"},
	"::ffff:192.168.0.1":     {"192.168.0.1"},
	"2001:db8:0:0:0:0:0:1":   {"2001:db8::1"},
	"2001:db8::/32":          {"2001:db8::1"},
	"names.are.not.resolved": nil,
}

var (
	someHosts = append(slices.Sorted(maps.Keys(hostsOf)), "*", "*", "*", "*", "*", "*")
	someOps   = []kmsg.ACLOperation{
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	}
)

// dice draw from few values, so that rules and requests meet.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

func (d dice) resource() Resource {
	name := oneOf(d, "a", "a", "b", "b", "c", Wildcard)
	for range d.IntN(4) {
		name += oneOf(d, "a", "b")
	}
	return Resource{oneOf(d, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup), name}
}

func (d dice) rule() Rule {
	return Rule{
		d.resource(), oneOf(d, literal, prefixed), oneOf(d, "User:a", "User:ab", Everyone), oneOf(d, someHosts...),
		oneOf(d, oneOf(d, someOps...), oneOf(d, someOps...), kmsg.ACLOperationAll),
		oneOf(d, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny),
	}
}

func (d dice) client() Client {
	return Client{oneOf(d, "User:a", "User:ab", Anonymous, "User:root"), netip.MustParseAddr(oneOf(d, hostsOf["*"]...))}
}

// A naive policy is Kafka's rules as its documentation words them, read one by one.
type naive []Rule

func bearsOn(rule Rule, r Resource) bool {
	if rule.Pattern == prefixed {
		return rule.Type == r.Type && strings.HasPrefix(r.Name, rule.Name)
	}
	return rule.Type == r.Type && (rule.Name == r.Name || rule.Name == "*")
}

func speaksTo(rule Rule, c Client, op kmsg.ACLOperation) bool {
	implied := map[kmsg.ACLOperation][]kmsg.ACLOperation{
		kmsg.ACLOperationDescribe:        {kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
	}
	return (rule.Principal == c.Principal || rule.Principal == "User:*") && slices.Contains(hostsOf[rule.Host], c.Host.String()) &&
		(rule.Operation == op || rule.Operation == kmsg.ACLOperationAll ||
			rule.Permission == kmsg.ACLPermissionTypeAllow && slices.Contains(implied[op], rule.Operation))
}

func (rules naive) decide(c Client, op kmsg.ACLOperation, r Resource) Reason {
	if c.Principal == "User:root" {
		return Superuser
	}
	reason := NoRule
	for _, rule := range rules {
		if bearsOn(rule, r) && speaksTo(rule, c, op) {
			if reason = AllowedByRule; rule.Permission == kmsg.ACLPermissionTypeDeny {
				return DeniedByRule
			}
		}
	}
	return reason
}

// allowsAny tries, for each rule, its name and a name under it that no rule has.
func (rules naive) allowsAny(c Client, op kmsg.ACLOperation, t kmsg.ACLResourceType) bool {
	allows := func(name string) bool { return rules.decide(c, op, Resource{t, name}) == AllowedByRule }
	return c.Principal == "User:root" || allows("z") || slices.ContainsFunc(rules, func(r Rule) bool { return allows(r.Name) || allows(r.Name+"z") })
}

// eachPolicy makes policies by adding and removing rules. Each is checked after the next is made from it.
func eachPolicy(t *testing.T, check func(d dice, p *Policy, rules naive) bool) {
	t.Helper()
	for seed := range uint64(40) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		p, rules := NewPolicy(Enforce, []string{"User:root"}, nil), naive(nil)
		for range 3 * seed {
			var next *Policy
			nextRules := slices.Clone(rules)
			if r := d.rule(); len(rules) > 0 && d.IntN(5) == 0 {
				r = oneOf(d, rules...)
				next, nextRules = p.Without(r), slices.DeleteFunc(nextRules, func(other Rule) bool { return other == r })
			} else if next = p.With(r); !slices.Contains(rules, r) {
				nextRules = append(nextRules, r)
			}
			if p.Len() != len(rules) || !check(d, p, rules) {
				t.Fatalf("seed %d, with %d of the rules %q", seed, p.Len(), rules)
			}
			p, rules = next, nextRules
		}
	}
}

func TestDecisionsAreTheNaiveModels(t *testing.T) {
	seen := map[Reason]int{}
	eachPolicy(t, func(d dice, p *Policy, rules naive) bool {
		c, r := d.client(), d.resource()
		var allowed operationSet
		for _, op := range someOps {
			got, want := p.Decide(c, op, r), rules.decide(c, op, r)
			grounded := want == Superuser || want == NoRule ||
				p.Has(got.Rule) && naive{got.Rule}.decide(c, op, r) == want
			if seen[want]++; got.Reason != want || got.Allowed != (want == Superuser || want == AllowedByRule) || !grounded {
				t.Errorf("%v, %v on %v: %v; want reason %d", c, op, r, got, want)
			}
			if got.Allowed {
				allowed |= setOf(op)
			}
		}
		if got, want := p.Operations(c, r), int32(allowed&operationsOn[r.Type]); got != want {
			t.Errorf("%v on %v: operations %b, want %b", c, r, got, want)
		}
		return !t.Failed()
	})
	for reason := NoRule; reason <= DeniedByRule; reason++ {
		if seen[reason] < 500 {
			t.Errorf("reason %d came up only %d times", reason, seen[reason])
		}
	}
}

func TestAnyResourceIsAllowedOnlyIfSomeNameIs(t *testing.T) {
	eachPolicy(t, func(d dice, p *Policy, rules naive) bool {
		c, op, kind := d.client(), oneOf(d, someOps...), d.resource().Type
		if got := p.DecideAny(c, op, kind); got.Allowed != rules.allowsAny(c, op, kind) {
			t.Errorf("%v, %v on any %v: %v", c, op, kind, got)
		}
		return !t.Failed()
	})
}

func TestDecidingAllocatesNothing(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 0))}
	p, c := NewPolicy(Enforce, nil, nil), Client{"User:a", netip.MustParseAddr("10.0.0.1")}
	for range 500 {
		p = p.With(d.rule())
	}
	if n := testing.AllocsPerRun(10, func() { p.Decide(c, kmsg.ACLOperationRead, Topic("abab")) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestEveryOperationIsReportedUnlessRulesAreEnforced(t *testing.T) {
	for mode, want := range map[Mode]int32{Off: 0b1101_1111_1000, Audit: 0b1101_1111_1000, Enforce: 0} {
		if got := NewPolicy(mode, nil, nil).Operations(Client{Principal: Anonymous}, Topic("t")); got != want {
			t.Errorf("%v: %b", mode, got)
		}
	}
}
