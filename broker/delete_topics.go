package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

func handleDeleteTopics(c *call, req *kmsg.DeleteTopicsRequest) {
	for _, name := range req.TopicNames { // Before version 6.
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	var changes controller.Request
	for _, t := range req.Topics {
		changes.Changes = append(changes.Changes, controller.DeleteTopic{Name: t.Topic, ID: t.TopicID, Damaged: c.damaged(t)})
	}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		c.respond(deleteTopicsResponse(req, outcomes))
	})
}

// damaged reports whether a topic has a partition that is offline with a lost log.
func (c *call) damaged(asked kmsg.DeleteTopicsRequestTopic) bool {
	t := c.image().TopicByID(asked.TopicID)
	if asked.Topic != nil {
		t = c.image().Topic(*asked.Topic)
	}
	return t != nil && slices.ContainsFunc(t.Partitions, func(p metadata.Partition) bool {
		return p.Leader == metadata.NoLeader && len(p.Lost) > 0
	})
}

func deleteTopicsResponse(req *kmsg.DeleteTopicsRequest, outcomes []controller.Outcome) kmsg.Response {
	resp := kmsg.NewPtrDeleteTopicsResponse()
	for i, o := range outcomes {
		if o.Repeat {
			continue
		}
		out := kmsg.DeleteTopicsResponseTopic{Topic: req.Topics[i].Topic, TopicID: req.Topics[i].TopicID}
		if o.Topic != nil {
			out.Topic, out.TopicID = &o.Topic.Name, o.Topic.ID
		}
		out.ErrorCode, out.ErrorMessage = o.Err.Wire()
		if out.ErrorCode == kerr.TopicDeletionDisabled.Code && req.Version < 3 {
			out.ErrorCode = kerr.InvalidRequest.Code // Older clients do not know the code.
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
