package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
)

func handleAlterPartitionReassignments(c *call, req *kmsg.AlterPartitionAssignmentsRequest) {
	var changes controller.Request
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			changes.Changes = append(changes.Changes, controller.Reassign{
				Topic: t.Topic, Partition: p.Partition, Replicas: p.Replicas, KeepFactor: !req.AllowReplicationFactorChange,
			})
		}
	}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		c.respond(reassignmentsResponse(req, outcomes))
	})
}

func reassignmentsResponse(req *kmsg.AlterPartitionAssignmentsRequest, outcomes []controller.Outcome) kmsg.Response {
	resp := &kmsg.AlterPartitionAssignmentsResponse{AllowReplicationFactorChange: req.AllowReplicationFactorChange || len(req.Topics) == 0}
	for _, t := range req.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition}
			out.ErrorCode, out.ErrorMessage = outcomes[0].Err.Wire()
			if out.ErrorCode == kerr.NotController.Code { // Only here do clients take it as the cue to retry.
				resp.ErrorCode, resp.ErrorMessage = out.ErrorCode, out.ErrorMessage
			}
			topic.Partitions, outcomes = append(topic.Partitions, out), outcomes[1:]
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
