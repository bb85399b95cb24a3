package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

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

// A Change is a CreateTopic, AddPartitions, DeleteTopic or AlterSettings.
type Change interface {
	// subject is what the change is about. A request may name each only once.
	subject(*metadata.Image) subject
	// plan checks the change by Kafka's rules, and returns the record that makes it.
	plan(*planner) (metadata.Record, *metadata.Error)
}

// An Outcome is what became of one change.
type Outcome struct {
	Err *metadata.Error
	// Topic is the one concerned: as the change left it, or would, or as it was
	// when deleted. It is nil if there is none.
	Topic *TopicSummary
	// Repeat marks a change whose subject an earlier one in the request had.
	Repeat bool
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
	return &TopicSummary{t.Name, t.ID, int32(len(t.Partitions)), int16(len(t.Partitions[0].Replicas)), t.Settings}
}

// Submit sends req to the controller from any loop. done runs on that loop, with an
// outcome for each change, after the image that shows them has been published.
// Until then req's memory is the controller's.
func (c *Controller) Submit(from *netio.Loop, req Request, done func([]Outcome)) {
	p := &pending{Request: req, weight: len(req.Changes) + 1}
	p.done = func(outcomes []Outcome) {
		c.loop.Send(from, &netio.Task{Run: func() { done(outcomes) }})
	}
	from.Send(c.loop, &netio.Task{Run: func() { c.admit(p) }})
}

// pending is a request on the controller's loop.
type pending struct {
	Request
	weight   int // Its share of maxWaiting; zero for the controller's own.
	outcomes []Outcome
	done     func([]Outcome)
}

func (p *pending) refuse(err *metadata.Error) {
	outcomes := make([]Outcome, len(p.Changes))
	for i := range outcomes {
		outcomes[i].Err = err
	}
	p.done(outcomes)
}

func (c *Controller) admit(p *pending) {
	switch {
	case len(p.Changes) > MaxChanges:
		p.refuse(metadata.Errorf(kerr.PolicyViolation, "a request may hold %d changes, not %d", MaxChanges, len(p.Changes)))
	case c.closed == nil && !c.serving:
		p.refuse(metadata.Errorf(kerr.NotController, "the controller is starting"))
	case c.queue.weight+p.weight > maxWaiting:
		p.refuse(metadata.Errorf(kerr.RequestTimedOut, "too many changes are waiting for the controller; try again"))
	default:
		c.enqueue(p)
	}
}

func (c *Controller) enqueue(p *pending) {
	if c.closed != nil {
		p.refuse(c.closed)
		return
	}
	c.queue.push(p)
	c.loop.Defer(&c.stepTask)
}

func (c *Controller) refuseQueued(err *metadata.Error) {
	refused := c.queue.requests
	c.queue = queue{}
	for _, p := range refused {
		p.refuse(err)
	}
}

type queue struct {
	requests []*pending
	weight   int
}

func (q *queue) empty() bool { return len(q.requests) == 0 }

func (q *queue) push(p *pending) {
	q.requests = append(q.requests, p)
	q.weight += p.weight
}

func (q *queue) pop() *pending {
	p := q.requests[0]
	q.requests[0], q.requests = nil, q.requests[1:]
	q.weight -= p.weight
	return p
}
