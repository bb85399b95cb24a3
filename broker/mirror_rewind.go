package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// rewindRights are what a rewind needs on its topic: appendRights, and that to destroy records.
var rewindRights = []kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationAlter, kmsg.ACLOperationDelete}

func handleMirrorRewind(c *call, req *mirrorwire.RewindRequest) {
	var changes []controller.Change
	var refusals []*metadata.Error
	for _, p := range req.Partitions {
		name, refusal := c.rewindable(p.TopicID)
		changes = append(changes, controller.Rewind{Name: name, ID: p.TopicID, Partition: p.Partition, LeaderEpoch: p.LeaderEpoch, Offset: p.Offset})
		refusals = append(refusals, refusal)
	}
	c.submitSome(controller.Request{Changes: changes}, refusals, func(outcomes []controller.Outcome) {
		resp := new(mirrorwire.RewindResponse)
		for i, p := range req.Partitions {
			result := mirrorwire.RewindResult{TopicID: p.TopicID, Partition: p.Partition}
			if err := outcomes[i].Err; err != nil {
				result.ErrorCode, result.ErrorMessage = err.Kind.Code, err.Reason
			}
			resp.Partitions = append(resp.Partitions, result)
		}
		c.respond(resp)
	})
}

// rewindable returns a topic's name, or why the client may not rewind it.
func (c *call) rewindable(id metadata.TopicID) (string, *metadata.Error) {
	t := c.image().TopicByID(id)
	if t == nil {
		return "", metadata.UnknownID(id)
	}
	for _, op := range rewindRights {
		if err := c.forbid(op, access.Topic(t.Name)); err != nil {
			return "", err
		}
	}
	return t.Name, nil
}
