package access

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Filter selects rules, as in DescribeAcls and DeleteAcls. A nil text, or the
// constant Any, selects all. The pattern type Match selects the rules that bear on
// the resource Name: its own, the wildcard's and its prefixes'.
type Filter struct {
	Type            kmsg.ACLResourceType
	Name            *string
	Pattern         kmsg.ACLResourcePatternType
	Principal, Host *string
	Operation       kmsg.ACLOperation
	Permission      kmsg.ACLPermissionType
}

// Check returns why f means nothing.
func (f Filter) Check() error {
	switch {
	case f.Type != kmsg.ACLResourceTypeAny && operationsOn[f.Type] == 0:
		return errors.New("the filter's resource type is unknown")
	case f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > prefixed:
		return errors.New("the filter's pattern type is unknown")
	case f.Operation < kmsg.ACLOperationAny || f.Operation > TwoPhaseCommit:
		return errors.New("the filter's operation is unknown")
	case f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow:
		return errors.New("the filter's permission type is unknown")
	}
	return nil
}

// Select returns the rules that f selects, those of one pattern together, and how
// many rules it had to read. A filter with a name reads only the rules on that name.
func (p *Policy) Select(f Filter) (rules []Rule, read int) {
	visit := func(r *compiled) {
		read++
		if f.selects(r.Rule) {
			rules = append(rules, r.Rule)
		}
	}
	for kind := kmsg.ACLResourceTypeTopic; kind <= kmsg.ACLResourceTypeUser; kind++ {
		switch r := (Resource{kind, orEmpty(f.Name)}); {
		case f.Type != kmsg.ACLResourceTypeAny && f.Type != kind:
		case f.Name == nil:
			p.rules.ofType(kind, func(r *compiled) bool { visit(r); return true })
		case f.Pattern == kmsg.ACLResourcePatternTypeMatch:
			p.rules.covering(r, visit)
		case f.Principal == nil:
			p.rules.named(r, literal, visit)
			p.rules.named(r, prefixed, visit)
		default:
			p.rules.held(*f.Principal, r, literal, visit)
			p.rules.held(*f.Principal, r, prefixed, visit)
		}
	}
	return rules, read
}

// selects compares all but the resource. A host is compared as text, since a filter that
// gives every field must select one rule at most.
func (f Filter) selects(r Rule) bool {
	return (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == kmsg.ACLResourcePatternTypeMatch || f.Pattern == r.Pattern) &&
		(f.Principal == nil || *f.Principal == r.Principal) && (f.Host == nil || *f.Host == r.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == r.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == r.Permission)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
