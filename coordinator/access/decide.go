package access

import "github.com/twmb/franz-go/pkg/kmsg"

// A Reason is the ground of a verdict.
type Reason uint8

// The reasons.
const (
	NoRule Reason = iota
	Superuser
	AllowedByRule
	DeniedByRule
)

// A Verdict is a decision and its ground.
type Verdict struct {
	Allowed bool
	Reason  Reason
	Rule    Rule // The one that decided, if one did.
}

func (v Verdict) String() string {
	switch v.Reason {
	case Superuser:
		return "allowed, as a superuser"
	case AllowedByRule:
		return "allowed by the rule: " + v.Rule.String()
	case DeniedByRule:
		return "denied by the rule: " + v.Rule.String()
	default:
		return "denied, since no rule allows it"
	}
}

// weigh takes account of a rule that applies. A denial beats any permission, and
// among equals the first stands.
func (v *Verdict) weigh(r *compiled) {
	switch {
	case r.denies() && v.Reason != DeniedByRule:
		*v = Verdict{false, DeniedByRule, r.Rule}
	case v.Reason == NoRule:
		*v = Verdict{true, AllowedByRule, r.Rule}
	}
}

// Decide says whether c may do op to r, as if the mode were Enforce. It allocates
// nothing, and reads only the rules on r's name, its prefixes and the wildcard.
func (p *Policy) Decide(c Client, op kmsg.ACLOperation, r Resource) (v Verdict) {
	if p.IsSuperuser(c.Principal) {
		return Verdict{Allowed: true, Reason: Superuser}
	}
	p.rules.covering(r, func(rule *compiled) {
		if rule.applies(c, op) {
			v.weigh(rule)
		}
	})
	return v
}

// DecideAny says whether c may do op to some resource of a type, existing or not:
// whether a rule allows it, and no one rule denies all that that one allows.
func (p *Policy) DecideAny(c Client, op kmsg.ACLOperation, t kmsg.ACLResourceType) (v Verdict) {
	if p.IsSuperuser(c.Principal) {
		return Verdict{Allowed: true, Reason: Superuser}
	}
	p.rules.ofType(t, func(rule *compiled) bool {
		if !rule.denies() && rule.applies(c, op) {
			v = p.uphold(rule, c, op)
		}
		return !v.Allowed
	})
	return v
}

// uphold allows by a rule, unless another denies every name that it matches.
func (p *Policy) uphold(allow *compiled, c Client, op kmsg.ACLOperation) (v Verdict) {
	v.weigh(allow)
	weigh := func(rule *compiled) {
		if rule.applies(c, op) {
			v.weigh(rule)
		}
	}
	switch {
	case allow.Pattern == prefixed:
		p.rules.enclosing(allow.Resource, weigh)
	case allow.Name == Wildcard:
		p.rules.named(allow.Resource, literal, weigh)
	default:
		p.rules.covering(allow.Resource, weigh)
	}
	return v
}

// Operations has the bit 1<<op set for each op that c may do to r (KIP-430). Unless
// the mode is Enforce, that is all that r's type has.
func (p *Policy) Operations(c Client, r Resource) int32 {
	possible := operationsOn[r.Type]
	if p.mode != Enforce || p.IsSuperuser(c.Principal) {
		return int32(possible)
	}
	var allowed, denied operationSet
	p.rules.covering(r, func(rule *compiled) {
		switch {
		case !rule.binds(c):
		case rule.denies():
			denied |= rule.ops
		default:
			allowed |= rule.ops
		}
	})
	return int32(possible & allowed &^ denied)
}
