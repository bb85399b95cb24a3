package metadata

import (
	"slices"

	"millrace/coordinator/settings"
)

// SetBrokerSettings replaces all that is stored for a node, or for AllBrokers.
type SetBrokerSettings struct {
	Node   int32
	Values settings.Values
}

func (r *SetBrokerSettings) fields(c *codec) {
	number(c, &r.Node)
	c.values(&r.Values)
}

func (r *SetBrokerSettings) apply(d *Draft) *Error {
	if _, ok := d.Broker(r.Node); !ok && r.Node != AllBrokers {
		return unknownBroker(r.Node)
	}
	old, _ := d.stored.ReplaceOrInsert(brokerSettings{r.Node, r.Values})
	d.settingsVersion++
	if r.Node == AllBrokers && rulesDiffer(old.values, r.Values) {
		for _, t := range slices.Collect(d.Topics()) {
			d.resettle(t)
		}
	}
	return nil
}

// rulesDiffer reports whether going from a to b may change a partition.
func rulesDiffer(a, b settings.Values) bool {
	return a[settings.MinInSync] != b[settings.MinInSync] || a[settings.UncleanElection] != b[settings.UncleanElection]
}
