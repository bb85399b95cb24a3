package metadata

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
)

func tenantAt(name, prefix string) *SetTenant {
	return &SetTenant{access.Tenant{Name: name, Prefix: prefix}}
}

func TestTenantsNeverOverlapAndCountTheirPartitions(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		word := func(least int) (w string) {
			for range least + r.IntN(4) {
				w += string("aA._-"[r.IntN(5)]) // 'A' sorts between '.' and '_'.
			}
			return w
		}
		d, prefixes := after(t, Empty(), &RegisterBroker{ID: 1}).Edit(), map[string]string{}
		for step := range 100 {
			name, prefix, placement := string(rune('p'+r.IntN(6))), word(0), Placement{[][]int32{{1}, {1}}, 1000}
			free := prefix == "" || !naiveOverlap(prefixes, name, prefix)
			if err := d.Apply(tenantAt(name, prefix)); (err == nil) != free {
				t.Fatalf("seed %d: %s at %q among %q: %v", seed, name, prefix, prefixes, err)
			} else if err == nil {
				prefixes[name] = prefix
			}
			switch topic := word(1); {
			case d.Topic(topic) == nil:
				_ = d.Apply(&CreateTopic{Name: topic, ID: TopicID{1, byte(step)}, Placement: placement})
			case r.IntN(2) == 0:
				_ = d.Apply(&AddPartitions{ID: d.Topic(topic).ID, From: 2, Placement: placement})
			default:
				_ = d.Apply(&DeleteTopic{d.Topic(topic).ID})
			}
			wantOwners(t, &d.Image, prefixes)
		}
	}
}

func naiveOverlap(prefixes map[string]string, name, prefix string) bool {
	if prefix = metricName(prefix); strings.HasPrefix(OffsetsTopic, prefix) {
		return true
	}
	for other, theirs := range prefixes {
		if theirs = metricName(theirs); other != name && theirs != "" && (strings.HasPrefix(prefix, theirs) || strings.HasPrefix(theirs, prefix)) {
			return true
		}
	}
	return false
}

func wantOwners(t *testing.T, m *Image, prefixes map[string]string) {
	t.Helper()
	partitions := map[string]int{}
	for topic := range m.Topics() {
		want := ""
		for name, prefix := range prefixes {
			if prefix != "" && strings.HasPrefix(topic.Name, prefix) {
				want = name
			}
		}
		if got, _ := m.territoryOf(topic.Name); got.Name != want {
			t.Fatalf("among %q, %s belongs to %q", prefixes, topic.Name, got.Name)
		}
		partitions[want] += len(topic.Partitions)
	}
	for got := range ascending(m.territories) {
		if got.Prefix != prefixes[got.Name] || got.partitions != partitions[got.Name] {
			t.Fatalf("among %q, %+v should have %d partitions", prefixes, got, partitions[got.Name])
		}
	}
}

func TestBadTenantsAreRefused(t *testing.T) {
	for r, want := range map[Record]*kerr.Error{
		tenantAt("", "a"): kerr.InvalidRequest,
		tenantAt(strings.Repeat("x", access.MaxNameBytes+1), "a"): kerr.InvalidRequest,
		tenantAt("a", "a/"): kerr.InvalidConfig,
		tenantAt("a", strings.Repeat("x", MaxNameLength)):               kerr.InvalidConfig,
		tenantAt("a", "._trans"):                                        kerr.InvalidConfig,
		&SetTenant{access.Tenant{Name: "a", Prefix: "a", MaxBytes: -1}}: kerr.InvalidConfig,
	} {
		wantRefusal(t, Empty(), r, want, "")
	}
}

func TestRefusalsNameNothingOfAnotherTenant(t *testing.T) {
	one := on([]int32{1})
	m := after(t, Empty(), &RegisterBroker{ID: 1}, tenantAt("secret", "x.secret"), &SetTenant{access.Tenant{Name: "mine", Prefix: "m.", MaxPartitions: 1}},
		&CreateTopic{Name: "x.secret", ID: TopicID{1}, Placement: one})
	for r, want := range map[Record]*kerr.Error{
		tenantAt("new", "x."): kerr.InvalidConfig,
		&CreateTopic{Name: "x_secret", ID: TopicID{2}, Placement: one}:                                    kerr.InvalidTopicException,
		&CreateTopic{Name: "m.t", ID: TopicID{2}, Placement: on([]int32{1}, []int32{1})}:                  kerr.PolicyViolation,
		&CreateTopic{Name: "t", ID: TopicID{2}, Placement: Placement{Replicas: [][]int32{{1}}, Limit: 1}}: kerr.PolicyViolation,
	} {
		wantRefusal(t, m, r, want, "")
		if why := m.Edit().Apply(r).Reason; strings.Contains(strings.ReplaceAll(why, "x_secret", ""), "secret") {
			t.Errorf("%+v: %s", r, why)
		}
	}
}

func TestStoredBytesGoWithTheirNodeTenantOrPrefix(t *testing.T) {
	m := after(t, Empty(), &RegisterBroker{ID: 0}, &RegisterBroker{ID: 1}, &RegisterBroker{ID: 2}, tenantAt("a", "a."), tenantAt("b", "b."),
		&ReportStored{0, "a", 1}, &ReportStored{1, "a", 10}, &ReportStored{2, "a", 100}, &ReportStored{0, "b", 1000})
	for r, want := range map[Record]int64{
		&SetTenant{access.Tenant{Name: "a", Prefix: "a.", MaxBytes: 1}}: 101,
		&ReportStored{2, "a", 200}:                                      201,
		&UnregisterBroker{ID: 2}:                                        1,
		tenantAt("a", "c."):                                             0,
		tenantAt("a", ""):                                               0,
	} {
		if next := after(t, m, r); next.StoredElsewhere("a", 1) != want || next.StoredOn("b", 0) != 1000 {
			t.Errorf("after %+v, other nodes hold %d, not %d", r, next.StoredElsewhere("a", 1), want)
		}
	}
	wantRefusal(t, m, &ReportStored{3, "a", 1}, kerr.BrokerIDNotRegistered, "")
	wantRefusal(t, m, &ReportStored{1, "c", 1}, kerr.ResourceNotFound, "")
	wantRefusal(t, m, &ReportStored{1, "a", -1}, kerr.InvalidRequest, "")
}
