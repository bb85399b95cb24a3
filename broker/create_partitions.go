package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
)

func handleCreatePartitions(c *call, req *kmsg.CreatePartitionsRequest) {
	changes := controller.Request{ValidateOnly: req.ValidateOnly}
	for _, t := range req.Topics {
		change := controller.AddPartitions{Name: t.Topic, Total: t.Count}
		if t.Assignment != nil {
			change.Replicas = make([][]int32, len(t.Assignment))
		}
		for i, a := range t.Assignment {
			change.Replicas[i] = a.Replicas
		}
		changes.Changes = append(changes.Changes, change)
	}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		c.respond(createPartitionsResponse(req, outcomes))
	})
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
