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
	d.putBrokerSettings(r.Node, r.Values)
	return nil
}

func (d *Draft) putBrokerSettings(node int32, values settings.Values) {
	old, _ := d.stored.ReplaceOrInsert(brokerSettings{node, values})
	d.settingsVersion++
	if node != AllBrokers {
		return
	}
	d.policy = d.policy.WithMode(values.Access())
	d.modeChosen = d.modeChosen || values[settings.ACLMode] != ""
	if rulesDiffer(old.values, values) {
		for _, t := range slices.Collect(d.Topics()) {
			d.resettle(t)
		}
	}
}

// rulesDiffer reports whether going from a to b may change a partition.
func rulesDiffer(a, b settings.Values) bool {
	return a[settings.MinInSync] != b[settings.MinInSync] || a[settings.UncleanElection] != b[settings.UncleanElection]
}
