package mirror

import (
	"cmp"
	"maps"
	"slices"
)

// mustBeTheSameTable is for a topic that each side compacts at its own pace. Every key's
// latest record must be the same, and whatever else the copy has must be what was written there.
func (l link) mustBeTheSameTable(topic string, written *ledger) {
	l.t.Helper()
	l.compare(topic, func(name string, got, want partition) {
		mustEqual(l.t, name+", by key", latest(got.committed), latest(want.committed))
		for _, r := range got.committed.data() {
			if w := written.at(topic, r.Partition, r.Offset); w.line() != r.line() || w.Headers != r.Headers {
				l.t.Fatalf("%s has %+v where %+v was written", name, r, w)
			}
		}
	})
}

// latest is each key's last record, tombstones included.
func latest(v view) []record {
	byKey := map[string]record{}
	for _, r := range v.data() {
		byKey[r.Key] = r
	}
	return slices.SortedFunc(maps.Values(byKey), byPosition)
}

func byPosition(a, b record) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}
