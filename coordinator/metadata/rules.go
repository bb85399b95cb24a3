package metadata

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
)

// Policy is who may do what. It is never nil, and is the same pointer until it changes.
func (m *Image) Policy() *access.Policy { return m.policy }

// ModeChosen reports whether acl.mode has ever been stored.
func (m *Image) ModeChosen() bool { return m.modeChosen }

// AddRules adds those of some ACLs that are not there yet.
type AddRules struct{ Rules []access.Rule }

func (r *AddRules) fields(c *codec) { list(c, &r.Rules, ruleFields) }

func (r *AddRules) apply(d *Draft) *Error {
	for _, rule := range r.Rules {
		if err := rule.Check(); err != nil {
			return Errorf(kerr.InvalidRequest, "%v", err)
		}
	}
	d.policy = d.policy.With(r.Rules...)
	return nil
}

// RemoveRules removes those of some ACLs that are there.
type RemoveRules struct{ Rules []access.Rule }

func (r *RemoveRules) fields(c *codec) { list(c, &r.Rules, ruleFields) }

func (r *RemoveRules) apply(d *Draft) *Error {
	d.policy = d.policy.Without(r.Rules...)
	return nil
}

func ruleFields(c *codec, r *access.Rule) {
	number(c, &r.Type)
	number(c, &r.Pattern)
	c.text(&r.Name)
	c.text(&r.Principal)
	c.text(&r.Host)
	number(c, &r.Operation)
	number(c, &r.Permission)
}
