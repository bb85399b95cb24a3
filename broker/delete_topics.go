package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

func handleDeleteTopics(c *call, req *kmsg.DeleteTopicsRequest) {
	for _, name := range req.TopicNames { // Before version 6.
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	const throttledSince = 5
	list := make([]mutation, len(req.Topics))
	for i := range req.Topics {
		list[i] = c.deletion(&req.Topics[i])
	}
	c.mutate(list, false, req.Version >= throttledSince, func(outcomes []controller.Outcome) {
		c.respond(deleteTopicsResponse(req, outcomes))
	})
}

// deletion may fill in the name of a topic that it refuses, if the client may know it.
func (c *call) deletion(asked *kmsg.DeleteTopicsRequestTopic) mutation {
	change, m := controller.DeleteTopic{Name: asked.Topic, ID: asked.TopicID}, mutation{topic: topicKey{id: asked.TopicID}}
	t := c.image().TopicByID(asked.TopicID)
	if asked.Topic != nil {
		t, m.topic.name = c.image().Topic(*asked.Topic), *asked.Topic
	}
	if t != nil {
		m.partitions, change.Damaged = len(t.Partitions), damaged(t)
	}
	switch m.change = change; {
	case (asked.Topic == nil) == (asked.TopicID == metadata.TopicID{}):
		m.refusal = metadata.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")
	case c.granted(kmsg.ACLOperationDelete, access.Cluster):
	case asked.Topic != nil:
		m.refusal = c.forbidDeletion(*asked.Topic, t != nil)
	case t != nil:
		if m.refusal = c.forbid(kmsg.ACLOperationDelete, access.Topic(t.Name)); m.refusal != nil && !c.hidden(access.Topic(t.Name)) {
			asked.Topic = &t.Name
		}
	case c.enforcing(): // The controller might know the id, by a name that nobody checked.
		m.refusal = metadata.UnknownID(asked.TopicID)
	}
	if m.refusal != nil && !c.node.limits.DeleteTopics {
		m.refusal = metadata.Errorf(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
	}
	return m
}

// forbidDeletion tells a client that may only describe a topic whether it exists.
func (c *call) forbidDeletion(name string, exists bool) *metadata.Error {
	undescribed, denied := c.forbid(kmsg.ACLOperationDescribe, access.Topic(name)), c.forbid(kmsg.ACLOperationDelete, access.Topic(name))
	if undescribed == nil && denied != nil && !exists {
		return metadata.UnknownName(name)
	}
	return cmp.Or(undescribed, denied)
}

// damaged reports whether a topic has a partition that is offline with a lost log.
func damaged(t *metadata.Topic) bool {
	return slices.ContainsFunc(t.Partitions, func(p metadata.Partition) bool { return p.Leader == metadata.NoLeader && len(p.Lost) > 0 })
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
