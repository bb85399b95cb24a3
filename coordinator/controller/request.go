package controller

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
)

const (
	// MaxChanges is the most changes in one request, as in Kafka.
	MaxChanges = 10_000
	// maxWaiting bounds the clients' changes that wait for the controller.
	maxWaiting = 5 * MaxChanges
)

// A Request is changes that succeed or fail one by one, in order.
type Request struct {
	Changes []Change
	// ValidateOnly gives the outcomes without changing anything.
	ValidateOnly bool
}

// A Change is one of the types that messages.go lists.
type Change interface {
	// subject is what the change is about. A request may name each only once.
	subject(*metadata.Image) subject
	// plan checks the change by Kafka's rules, and returns the record that makes it.
	plan(*planner) (metadata.Record, *metadata.Error)
	// describe is for [Describe].
	describe() (subject string, details []slog.Attr)
}

// An Outcome is what became of one change.
type Outcome struct {
	Err *metadata.Error
	// Topic is the one concerned: as the change left it, or would, or as it was
	// when deleted. It is nil if there is none.
	Topic *TopicSummary
	// Repeat marks a change whose subject an earlier one in the request had.
	Repeat bool
	// Deleted is the ACLs that a DeleteRules removed.
	Deleted []access.Rule
}

// A TopicSummary leaves out the partitions, which a request that only validates
// would otherwise keep in memory, however many it asked for.
type TopicSummary struct {
	Name              string
	ID                metadata.TopicID
	Partitions        int32
	ReplicationFactor int16
	Settings          settings.Values
}

func summarize(t *metadata.Topic) *TopicSummary {
	if t == nil {
		return nil
	}
	return &TopicSummary{t.Name, t.ID, int32(len(t.Partitions)), int16(t.ReplicationFactor()), t.Settings}
}

// Submit sends req to the leader from any loop of any node. done runs on that loop,
// with an outcome for each change, after this node has published the image that shows
// them. Until then req's memory is the controller's. REQUEST_TIMED_OUT leaves open
// whether a change was made.
func (c *Controller) Submit(from *netio.Loop, req Request, done func([]Outcome)) {
	call := &call{Request: req, weight: req.weight()}
	call.done = func(a answer) {
		c.loop.Send(from, &netio.Task{Run: func() { done(a.outcomes) }})
	}
	from.Send(c.loop, &netio.Task{Run: func() { c.calls.admit(call) }})
}

// weight is a request's share of maxWaiting.
func (r Request) weight() int { return len(r.Changes) + 1 }

var errTooMany = metadata.Errorf(kerr.RequestTimedOut, "too many changes are waiting for the controller; try again")
