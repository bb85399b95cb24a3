package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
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
	denied := c.forbid(kmsg.ACLOperationAlter, access.Cluster)
	c.submitSome(changes, slices.Repeat([]*metadata.Error{denied}, len(changes.Changes)), func(outcomes []controller.Outcome) {
		resp := reassignmentsResponse(req, outcomes)
		if denied != nil {
			resp.ErrorCode, resp.ErrorMessage = denied.Wire()
			resp.AllowReplicationFactorChange = true // The field's default.
		}
		c.respond(resp)
	})
}

func reassignmentsResponse(req *kmsg.AlterPartitionAssignmentsRequest, outcomes []controller.Outcome) *kmsg.AlterPartitionAssignmentsResponse {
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
