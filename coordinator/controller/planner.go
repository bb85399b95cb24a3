package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// A planner tries changes on a draft. All that is local to this node, such as
// its defaults and its randomness, is settled here and goes into the records.
type planner struct {
	*metadata.Draft
	node   int32 // The one that was asked.
	voters int   // Of the metadata log, registered or not.
	static settings.Static
	limits *settings.Node
	random func([]byte)
	now    time.Duration // On the monotonic clock.
	keeper *keeper
	dealt  int // The partitions that this request has had placed, whether or not they fit.
	sweep  sweep
	most   bounds
}

// bounds is how many of each a cluster may have. Only [Controller.InstallSuperuser] passes one.
type bounds struct{ rules, users, quotas, tenants int }

// clusterBounds keep a snapshot under a gigabyte, even if every name is as long as it may be.
var clusterBounds = bounds{rules: 100_000, users: 100_000, quotas: 100_000, tenants: 10_000}

func (c *Controller) newPlanner(draft *metadata.Draft, node int32, voters int) *planner {
	return &planner{draft, node, voters, c.cfg.Settings, &c.limits, c.sys.Random, c.loop.Elapsed(), &c.keeper, 0, sweep{}, clusterBounds}
}

// A subject is a resource, or a topic known only by id. The zero value is none.
type subject struct {
	Resource
	id metadata.TopicID
}

func topicSubject(name string) subject { return subject{Resource: Resource{TopicResource, name}} }

func (p *planner) topicOf(s subject) *metadata.Topic {
	if s.Kind != TopicResource {
		return nil
	}
	return p.Topic(s.Name)
}

// findRepeats returns an outcome for each change, already a refusal for all that
// share their subject with another.
func (p *planner) findRepeats(changes []Change) []Outcome {
	outcomes := make([]Outcome, len(changes))
	first := map[subject]int{}
	for i, change := range changes {
		s := change.subject(&p.Image)
		outcomes[i].Topic = summarize(p.topicOf(s))
		if j, seen := first[s]; seen {
			err := metadata.Errorf(kerr.InvalidRequest, "the request names this topic or resource more than once")
			outcomes[j].Err, outcomes[i].Err, outcomes[i].Repeat = err, err, true
		} else if s != (subject{}) {
			first[s] = i
		}
	}
	return outcomes
}

// try applies a change to the draft. It returns nil if there is nothing to record.
func (p *planner) try(change Change, outcome *Outcome) metadata.Record {
	s := change.subject(&p.Image)
	record, err := change.plan(p)
	if err == nil && record != nil {
		err = p.Apply(record)
	}
	if outcome.Err = err; err != nil {
		return nil
	}
	if t := p.topicOf(s); t != nil {
		outcome.Topic = summarize(t)
	}
	if removal, ok := record.(*metadata.RemoveRules); ok {
		outcome.Deleted = removal.Rules
	}
	return record
}
