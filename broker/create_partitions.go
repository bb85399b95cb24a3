package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
)

func handleCreatePartitions(c *call, req *kmsg.CreatePartitionsRequest) {
	const throttledSince = 3
	list := make([]mutation, len(req.Topics))
	for i, asked := range req.Topics {
		list[i] = mutation{change: topicGrowth(asked), topic: topicKey{name: asked.Topic}, refusal: c.forbid(kmsg.ACLOperationAlter, access.Topic(asked.Topic))}
		if t := c.image().Topic(asked.Topic); t != nil {
			list[i].partitions = int(asked.Count) - len(t.Partitions)
		}
	}
	c.mutate(list, req.ValidateOnly, req.Version >= throttledSince, func(outcomes []controller.Outcome) {
		c.respond(createPartitionsResponse(req, outcomes))
	})
}

func topicGrowth(t kmsg.CreatePartitionsRequestTopic) controller.AddPartitions {
	change := controller.AddPartitions{Name: t.Topic, Total: t.Count}
	if t.Assignment != nil {
		change.Replicas = make([][]int32, len(t.Assignment))
	}
	for i, a := range t.Assignment {
		change.Replicas[i] = a.Replicas
	}
	return change
}

func createPartitionsResponse(req *kmsg.CreatePartitionsRequest, outcomes []controller.Outcome) kmsg.Response {
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for i, o := range outcomes {
		if !o.Repeat {
			out := kmsg.CreatePartitionsResponseTopic{Topic: req.Topics[i].Topic}
			out.ErrorCode, out.ErrorMessage = o.Err.Wire()
			resp.Topics = append(resp.Topics, out)
		}
	}
	return resp
}
