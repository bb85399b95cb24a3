package metadata

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxStored is more than any node holds, and little enough that sums do not overflow.
const maxStored = 1 << 53

// ReportStored records the bytes that a node's replicas of a tenant's topics hold. The
// report lasts until the next, or until the node, the tenant or its prefix goes.
type ReportStored struct {
	Node   int32
	Tenant string
	Bytes  int64
}

func (r ReportStored) less(other ReportStored) bool {
	return cmp.Or(strings.Compare(r.Tenant, other.Tenant), cmp.Compare(r.Node, other.Node)) < 0
}

func (r *ReportStored) fields(c *codec) {
	number(c, &r.Node)
	c.text(&r.Tenant)
	number(c, &r.Bytes)
}

func (r *ReportStored) apply(d *Draft) *Error {
	_, registered := d.Broker(r.Node)
	switch _, exists := d.Tenant(r.Tenant); {
	case !registered:
		return unknownBroker(r.Node)
	case !exists:
		return UnknownTenant(r.Tenant)
	case r.Bytes < 0 || r.Bytes > maxStored:
		return Errorf(kerr.InvalidRequest, "no node stores %d bytes", r.Bytes)
	case r.Bytes == 0:
		d.reports.Delete(*r)
	default:
		d.reports.ReplaceOrInsert(*r)
	}
	return nil
}

// StoredOn is what a node last reported for a tenant.
func (m *Image) StoredOn(tenant string, node int32) int64 {
	r, _ := m.reports.Get(ReportStored{Node: node, Tenant: tenant})
	return r.Bytes
}

// StoredElsewhere is the sum of what all other nodes did.
func (m *Image) StoredElsewhere(tenant string, node int32) (bytes int64) {
	for r := range m.reportsOf(tenant) {
		if r.Node != node {
			bytes += r.Bytes
		}
	}
	return bytes
}

func (m *Image) reportsOf(tenant string) iter.Seq[ReportStored] {
	return func(yield func(ReportStored) bool) {
		m.reports.AscendGreaterOrEqual(ReportStored{Tenant: tenant}, func(r ReportStored) bool { return r.Tenant == tenant && yield(r) })
	}
}

func (d *Draft) dropReports(tenant string) {
	for _, r := range slices.Collect(d.reportsOf(tenant)) {
		d.reports.Delete(r)
	}
}

func (d *Draft) dropReportsOn(node int32) {
	for t := range d.Tenants() {
		d.reports.Delete(ReportStored{Node: node, Tenant: t.Name})
	}
}
