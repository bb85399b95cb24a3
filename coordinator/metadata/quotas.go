package metadata

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
)

// Quotas is never nil, and is the same pointer until a quota changes.
func (m *Image) Quotas() *access.Quotas { return m.quotas }

// SetQuotas replaces all the rates of an entity.
type SetQuotas struct {
	Entity access.Entity
	Rates  access.Rates
}

func (r *SetQuotas) fields(c *codec) {
	for _, p := range r.Entity.Parts() {
		number(c, &p.Scope)
		c.text(&p.Name)
	}
	for kind := range r.Rates {
		c.float(&r.Rates[kind])
	}
}

func (r *SetQuotas) apply(d *Draft) *Error {
	err := r.Entity.Check()
	for kind, rate := range r.Rates {
		if err == nil && rate != 0 {
			err = access.QuotaKind(kind).Check(r.Entity, rate)
		}
	}
	if err != nil {
		return Errorf(kerr.InvalidRequest, "%v", err)
	}
	d.quotas = d.quotas.With(r.Entity.Canonical(), r.Rates)
	return nil
}

func (m *Image) quotaRecords() (records []SetQuotas) {
	for entity, rates := range m.quotas.All() {
		records = append(records, SetQuotas{entity, rates})
	}
	return records
}
