package broker

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// submit sends a client's changes to the controller, and tells the audit log what
// became of each. done runs on the call's loop.
func (c *call) submit(req controller.Request, done func([]controller.Outcome)) {
	c.node.controller.Submit(c.loop(), req, func(outcomes []controller.Outcome) {
		for i, o := range outcomes {
			if !req.ValidateOnly && !o.Repeat {
				c.recordChange(req.Changes[i], o)
			}
		}
		done(outcomes)
	})
}

// submitSome submits the changes whose refusal is nil. done gets an outcome for every change.
func (c *call) submitSome(req controller.Request, refusals []*metadata.Error, done func([]controller.Outcome)) {
	rest := controller.Request{ValidateOnly: req.ValidateOnly}
	for i, change := range req.Changes {
		if refusals[i] == nil {
			rest.Changes = append(rest.Changes, change)
		}
	}
	merge := func(made []controller.Outcome) {
		outcomes := make([]controller.Outcome, len(refusals))
		for i, err := range refusals {
			if outcomes[i].Err = err; err == nil {
				outcomes[i], made = made[0], made[1:]
			}
		}
		done(outcomes)
	}
	if len(rest.Changes) == 0 {
		merge(nil)
	} else {
		c.submit(rest, merge)
	}
}

func (c *call) recordChange(change controller.Change, o controller.Outcome) {
	subject, details := controller.Describe(change)
	if _, deletion := change.(controller.DeleteTopic); deletion && o.Topic != nil {
		subject = topicSubject(o.Topic.Name) // The request may give only the id, which means nothing afterwards.
	}
	switch {
	case o.Err == nil:
		c.record(subject, nil, details...)
	case c.header.Key == kmsg.Metadata: // Clients ask for a missing topic many times a second.
	case o.Err.Kind != kerr.ElectionNotNeeded:
		c.record(subject, o.Err, details...)
	}
}

// record tells the audit log of a change that the client asked for. outcome is nil if it was made.
func (c *call) record(subject string, outcome error, details ...slog.Attr) {
	c.conn.shard.audit.Changed(c.conn.who, c.header.Key, subject, outcome, details...)
}

// recordCode is record for a change that a partition or a coordinator makes. It leaves
// out one that was denied, which has its line, and one that reached nothing to change.
func (c *call) recordCode(subject, action string, code int16, details ...slog.Attr) {
	switch kerr.TypedErrorForCode(code) {
	case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed:
	case kerr.UnknownTopicOrPartition, kerr.NotLeaderForPartition, kerr.GroupIDNotFound, kerr.NotCoordinator, kerr.CoordinatorLoadInProgress:
	default:
		c.record(subject, kerr.ErrorForCode(code), append([]slog.Attr{slog.String("action", action)}, details...)...)
	}
}

func topicSubject(name string) string { return controller.Subject("topic", name) }

func groupSubject(id string) string { return controller.Subject("group", id) }
