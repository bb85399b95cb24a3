package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/engine/batch"
)

// A holding is the bytes of a tenant that has a limit on them.
type holding struct {
	access.Tenant
	bytes int64
	fault *batch.Fault // For its producers, if it is full.
}

func (h *holding) explain() *batch.Fault {
	return batch.Faultf(kerr.PolicyViolation,
		"tenant %.80q stores %d bytes in all replicas, and its max.bytes is %d; delete topics or records, shorten retention, or have the limit raised",
		h.Name, h.bytes, h.MaxBytes)
}

// holdings are in order of prefix.
type holdings []holding

// limitedTenants gives each an empty holding.
func limitedTenants(image *metadata.Image) (hs holdings) {
	for t := range image.Tenants() {
		if t.MaxBytes > 0 {
			hs = append(hs, holding{Tenant: t})
		}
	}
	slices.SortFunc(hs, func(a, b holding) int { return strings.Compare(a.Prefix, b.Prefix) })
	return hs
}

// of returns the holding that a topic belongs to, or nil. No prefix begins with another,
// so only the last that does not sort after the name can begin it.
func (hs holdings) of(topic string) *holding {
	i, exact := slices.BinarySearchFunc(hs, topic, func(h holding, topic string) int { return strings.Compare(h.Prefix, topic) })
	if !exact {
		i--
	}
	if i < 0 || !strings.HasPrefix(topic, hs[i].Prefix) {
		return nil
	}
	return &hs[i]
}

// under is zero for a prefix that was not counted.
func (hs holdings) under(prefix string) int64 {
	if h := hs.of(prefix); h != nil && h.Prefix == prefix {
		return h.bytes
	}
	return 0
}

func (hs holdings) refusal(topic string) *batch.Fault {
	if h := hs.of(topic); h != nil {
		return h.fault
	}
	return nil
}
