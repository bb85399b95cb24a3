package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"millrace/broker/stats"
	"millrace/coordinator/metadata"
)

const (
	maxTopics = 500
	// otherTopics labels the sum of those beyond maxTopics. No topic can have this name.
	otherTopics = "(other)"
	// idleTenure is how long a topic without traffic keeps its series, if others want one.
	idleTenure = time.Hour
)

// A roster decides which topics have series of their own. A topic keeps its place for as
// long as it has traffic, so series do not come and go, and the sum of the rest never falls.
type roster struct {
	limit  int
	named  map[metadata.TopicID]time.Time // When each last had traffic.
	before map[metadata.TopicID]stats.Topic
	other  stats.Traffic
}

type topicReport struct {
	named  []stats.Topic
	folded int
	other  stats.Traffic
}

func (r *roster) update(topics map[metadata.TopicID]stats.Topic, now time.Time) topicReport {
	named, fresh := map[metadata.TopicID]time.Time{}, map[metadata.TopicID]stats.Traffic{}
	for id, t := range topics {
		active, isNamed := r.named[id]
		switch more := t.Since(r.before[id].Traffic); {
		case more == stats.Traffic{} && isNamed:
			named[id] = active
		case isNamed:
			named[id] = now
		case more != stats.Traffic{}:
			fresh[id] = more
		}
	}
	r.named, r.before = named, topics
	r.admit(fresh, now)

	report := topicReport{folded: len(topics) - len(named), other: r.other}
	for id := range named {
		report.named = append(report.named, topics[id])
	}
	return report
}

// admit names the busiest of the topics that have had traffic without a place, and folds the rest.
func (r *roster) admit(fresh map[metadata.TopicID]stats.Traffic, now time.Time) {
	for id, active := range r.named {
		if len(r.named)+len(fresh) > r.limit && now.Sub(active) >= idleTenure {
			delete(r.named, id)
		}
	}
	busiestFirst := func(a, b metadata.TopicID) int {
		return cmp.Compare(fresh[b].BytesIn+fresh[b].BytesOut, fresh[a].BytesIn+fresh[a].BytesOut)
	}
	for _, id := range slices.SortedFunc(maps.Keys(fresh), busiestFirst) {
		if len(r.named) < r.limit {
			r.named[id] = now
		} else {
			r.other.Add(fresh[id])
		}
	}
}
