package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// maxRulesRead bounds what one request's filters may look through, since the loop must
// get back to its heartbeats. A filter that names a resource reads only that one's rules.
const maxRulesRead = 2_000_000

// CreateRule adds an ACL, unless it is there.
type CreateRule struct{ Rule access.Rule }

func (CreateRule) subject(*metadata.Image) subject { return subject{} }

func (c CreateRule) plan(p *planner) (metadata.Record, *metadata.Error) {
	switch err := c.Rule.Check(); {
	case err != nil:
		return nil, metadata.Errorf(kerr.InvalidRequest, "%v", err)
	case p.Policy().Has(c.Rule):
		return nil, nil
	case p.Policy().Len() >= p.most.rules:
		return nil, metadata.Errorf(kerr.PolicyViolation, "the cluster has %d ACLs, which is the most; use prefixed ones", p.most.rules)
	}
	return &metadata.AddRules{Rules: []access.Rule{c.Rule}}, nil
}

// DeleteRules removes the ACLs that a filter selects. Its [Outcome] lists them.
type DeleteRules struct{ Filter access.Filter }

// A sweep is what the filters of one request have done so far.
type sweep struct {
	// before is the policy that the first met. As in Kafka, all are matched against it,
	// so two that select one rule both report it.
	before         *access.Policy
	read, selected int
}

func (DeleteRules) subject(*metadata.Image) subject { return subject{} }

func (d DeleteRules) plan(p *planner) (metadata.Record, *metadata.Error) {
	s := &p.sweep
	if err := d.Filter.Check(); err != nil {
		return nil, metadata.Errorf(kerr.InvalidRequest, "%v", err)
	}
	if s.read > maxRulesRead {
		return nil, metadata.Errorf(kerr.PolicyViolation, "the request has too many filters that each look through many ACLs; split it")
	}
	if s.before == nil {
		s.before = p.Policy()
	}
	rules, read := s.before.Select(d.Filter)
	switch s.read += read; {
	case len(rules) == 0:
		return nil, nil
	case s.selected+len(rules) > MaxChanges:
		return nil, metadata.Errorf(kerr.InvalidRequest, "one request may delete %d ACLs, and this filter selects %d more after %d; narrow it",
			MaxChanges, len(rules), s.selected)
	}
	s.selected += len(rules)
	return &metadata.RemoveRules{Rules: rules}, nil
}

// work restates the rules that were read in the unit of fullWork.
func (s sweep) work() int { return s.read / (maxRulesRead / fullWork) }
