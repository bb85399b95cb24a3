package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// A mutation creates, grows or deletes a topic, and counts towards the client's partition rate (KIP-599).
type mutation struct {
	change controller.Change
	topic  topicKey
	// partitions is how many it would add or remove.
	partitions int
	// refusal, unless nil, keeps it from the controller.
	refusal *metadata.Error
}

// A topicKey is a topic as a request names it.
type topicKey struct {
	name string
	id   metadata.TopicID
}

var (
	errNamedTwice = metadata.Errorf(kerr.InvalidRequest, "the request names this topic more than once")
	errThrottled  = metadata.Errorf(kerr.ThrottlingQuotaExceeded, "the quota controller_mutation_rate is used up; try again after the throttle time")
)

// mutate submits the mutations that are not refused, repeated or beyond the rate. With
// strict, the client will try again after a refusal; any other is only slowed down.
func (c *call) mutate(list []mutation, validateOnly, strict bool, done func([]controller.Outcome)) {
	first, mentions := map[topicKey]int{}, map[topicKey]int{}
	for i, m := range list {
		if mentions[m.topic]++; mentions[m.topic] == 1 {
			first[m.topic] = i
		}
	}
	req := controller.Request{ValidateOnly: validateOnly}
	refusals, charged := make([]*metadata.Error, len(list)), make([]int, len(list))
	for i, m := range list {
		switch req.Changes = append(req.Changes, m.change); {
		case mentions[m.topic] > 1:
			refusals[i] = errNamedTwice
		case m.refusal != nil || validateOnly || m.partitions <= 0:
			refusals[i] = m.refusal
		case c.mayMutate(m.partitions, strict):
			charged[i] = m.partitions
		default:
			refusals[i] = errThrottled
		}
	}
	c.submitSome(req, refusals, func(outcomes []controller.Outcome) {
		for i := range outcomes {
			o := &outcomes[i]
			o.Repeat = o.Repeat || first[list[i].topic] != i
			if charged[i] > 0 && (o.Err == nil || o.Err.Kind != kerr.RequestTimedOut) { // Or the deposit stays.
				c.mutated(charged[i], o.Err == nil)
			}
		}
		done(outcomes)
	})
}
