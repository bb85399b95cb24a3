package controller

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// AlterQuotas changes an entity's quotas: by all of Edits, or not at all.
type AlterQuotas struct {
	Entity access.Entity
	Edits  []QuotaEdit
}

// A QuotaEdit sets or removes the quota that has one of Kafka's keys.
type QuotaEdit struct {
	Key    string
	Rate   float64
	Remove bool
}

func (AlterQuotas) subject(*metadata.Image) subject { return subject{} }

func (a AlterQuotas) plan(p *planner) (metadata.Record, *metadata.Error) {
	entity := a.Entity.Canonical()
	stored := p.Quotas().Of(entity)
	switch rates, err := a.edit(stored); {
	case err != nil:
		return nil, metadata.Errorf(kerr.InvalidRequest, "%v", err)
	case rates == stored:
		return nil, nil
	case stored == access.Rates{} && p.Quotas().Len() >= p.most.quotas:
		return nil, metadata.Errorf(kerr.PolicyViolation, "%d entities have quotas, which is the most; use a default", p.most.quotas)
	default:
		return &metadata.SetQuotas{Entity: entity, Rates: rates}, nil
	}
}

func (a AlterQuotas) edit(rates access.Rates) (access.Rates, error) {
	if err := a.Entity.Check(); err != nil {
		return rates, err
	}
	seen := map[string]bool{}
	for _, e := range a.Edits {
		switch kind, known := access.ParseQuotaKind(e.Key); {
		case seen[e.Key]:
			return rates, fmt.Errorf("%.80q is given twice", e.Key)
		case !known && !e.Remove:
			return rates, fmt.Errorf("there is no quota named %.80q", e.Key)
		case !known: // As in Kafka, removing what is not there succeeds.
		case e.Remove:
			rates[kind] = 0
		default:
			if err := kind.Check(a.Entity, e.Rate); err != nil {
				return rates, err
			}
			rates[kind] = e.Rate
		}
		seen[e.Key] = true
	}
	return rates, nil
}
