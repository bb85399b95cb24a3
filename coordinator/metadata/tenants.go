package metadata

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
)

// A territory is a tenant under its prefix, with what lies there. No prefix begins with
// another, so the only one that can begin a name is the last that does not sort after it.
type territory struct {
	access.Tenant
	partitions int
}

func (a territory) less(b territory) bool { return compareAlike(a.Prefix, b.Prefix) < 0 }

// compareAlike orders names as if every '.' were '_'.
func compareAlike(a, b string) int {
	fold := func(c byte) byte {
		if c == '.' {
			return '_'
		}
		return c
	}
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(fold(a[i]), fold(b[i])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func beginsAlike(name, prefix string) bool {
	return len(name) >= len(prefix) && compareAlike(name[:len(prefix)], prefix) == 0
}

func at(prefix string) territory { return territory{Tenant: access.Tenant{Prefix: prefix}} }

// Tenant returns the tenant with a name.
func (m *Image) Tenant(name string) (access.Tenant, bool) {
	return m.tenants.Get(access.Tenant{Name: name})
}

// Tenants yields every tenant, in order of name.
func (m *Image) Tenants() iter.Seq[access.Tenant] { return ascending(m.tenants) }

// TenantCount is the number of tenants.
func (m *Image) TenantCount() int { return m.tenants.Len() }

// territoryOf finds the tenant whose prefix begins a topic's name.
func (m *Image) territoryOf(topic string) (found territory, ok bool) {
	m.territories.DescendLessOrEqual(at(topic), func(t territory) bool {
		if strings.HasPrefix(topic, t.Prefix) {
			found, ok = t, true
		}
		return false
	})
	return found, ok
}

// CheckTenantRoom refuses partitions that would take a topic's tenant past its limit.
func (m *Image) CheckTenantRoom(topic string, added int) *Error {
	if t, _ := m.territoryOf(topic); t.MaxPartitions > 0 && t.partitions+added > int(t.MaxPartitions) {
		return Errorf(kerr.PolicyViolation, "tenant %.80q has %d partitions; %d more would pass its max.partitions (%d)",
			t.Name, t.partitions, added, t.MaxPartitions)
	}
	return nil
}

func (d *Draft) countForTenant(topic string, delta int) {
	if t, ok := d.territoryOf(topic); ok {
		t.partitions += delta
		d.territories.ReplaceOrInsert(t)
	}
}

// SetTenant adds or replaces a tenant, or with no prefix removes it. It may already
// be past its limits.
type SetTenant struct{ Tenant access.Tenant }

func (r *SetTenant) fields(c *codec) { tenantFields(c, &r.Tenant) }

func tenantFields(c *codec, t *access.Tenant) {
	c.text(&t.Name)
	c.text(&t.Prefix)
	number(c, &t.MaxPartitions)
	number(c, &t.MaxBytes)
}

func (r *SetTenant) apply(d *Draft) *Error {
	t := r.Tenant
	if t.Prefix != "" {
		if err := d.checkTenant(t); err != nil {
			return err
		}
	}
	if old, ok := d.tenants.Delete(t); ok {
		d.territories.Delete(at(old.Prefix))
		if old.Prefix != t.Prefix {
			d.dropReports(t.Name)
		}
	}
	if t.Prefix != "" {
		d.tenants.ReplaceOrInsert(t)
		d.territories.ReplaceOrInsert(territory{t, d.partitionsUnder(t.Prefix)})
	}
	return nil
}

func (m *Image) partitionsUnder(prefix string) (n int) {
	m.byName.AscendGreaterOrEqual(&Topic{Name: prefix}, func(t *Topic) bool {
		under := strings.HasPrefix(t.Name, prefix)
		if under {
			n += len(t.Partitions)
		}
		return under
	})
	return n
}

func (m *Image) checkTenant(t access.Tenant) *Error {
	switch {
	case t.Name == "" || len(t.Name) > access.MaxNameBytes:
		return Errorf(kerr.InvalidRequest, "a tenant's name has 1 to %d bytes", access.MaxNameBytes)
	case CheckName(t.Prefix+"x") != nil || t.MaxPartitions < 0 || t.MaxBytes < 0:
		return Errorf(kerr.InvalidConfig, "a tenant's prefix must be the start of a topic's name, and its limits not negative")
	case slices.ContainsFunc(internalNames, func(name string) bool { return beginsAlike(name, t.Prefix) }):
		return Errorf(kerr.InvalidConfig, "the prefix %q would cover the broker's internal topics", t.Prefix)
	case m.overlaps(t): // Whoever may change tenants need not be allowed to list them.
		return Errorf(kerr.InvalidConfig, "the prefix %q overlaps another tenant's; neither may begin with the other, and '.' and '_' count as the same", t.Prefix)
	}
	return nil
}

// overlaps reports whether another tenant's prefix begins t's, or begins with it. Only a neighbour's can.
func (m *Image) overlaps(t access.Tenant) (found bool) {
	visit := func(other territory) bool {
		if other.Name == t.Name {
			return true
		}
		found = found || beginsAlike(t.Prefix, other.Prefix) || beginsAlike(other.Prefix, t.Prefix)
		return false
	}
	m.territories.DescendLessOrEqual(at(t.Prefix), visit)
	m.territories.AscendGreaterOrEqual(at(t.Prefix), visit)
	return found
}
