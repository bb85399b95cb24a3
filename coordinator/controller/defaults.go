package controller

import (
	"cmp"
	"maps"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// replicatedVoters is the fewest voters that outlive a node. From then on topics
// do too, by default.
const replicatedVoters = 3

// withReplicatedDefaults returns values with the defaults of a replicated cluster
// in place of any that it lacks. Those in given come before the built-in ones.
func withReplicatedDefaults(values, given settings.Values) settings.Values {
	filled := settings.Values{
		settings.DefaultFactor: cmp.Or(given[settings.DefaultFactor], "3"),
		settings.MinInSync:     cmp.Or(given[settings.MinInSync], "2"),
	}
	maps.Copy(filled, values)
	return filled
}

// votersChanged returns the records, not yet applied, that store the defaults for
// a cluster with so many voters. Stored, they are the same whichever node is asked.
func (p *planner) votersChanged(voters int) []metadata.Record {
	stored := p.BrokerSettings(metadata.AllBrokers)
	values := withReplicatedDefaults(stored, p.static.Values())
	if voters < replicatedVoters || maps.Equal(values, stored) {
		return nil
	}
	return []metadata.Record{&metadata.SetBrokerSettings{Node: metadata.AllBrokers, Values: values}}
}

func (p *planner) defaultFactor() int { return p.Layers(nil, p.node, p.static).ReplicationFactor() }
