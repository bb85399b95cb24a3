package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

func handleListPartitionReassignments(c *call, req *kmsg.ListPartitionReassignmentsRequest) {
	if err := c.forbid(kmsg.ACLOperationDescribe, access.Cluster); err != nil {
		c.respond(refusedReassignments(req, err))
		return
	}
	wanted := selection{all: req.Topics == nil}
	for _, t := range req.Topics {
		wanted.add(t.Topic, t.Partitions)
	}
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	for t := range c.image().Topics() {
		if moving := reassignments(t, &wanted); moving != nil {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name, Partitions: moving})
		}
	}
	c.respond(resp)
}

// refusedReassignments repeats what was asked for, as Kafka does.
func refusedReassignments(req *kmsg.ListPartitionReassignmentsRequest, err *metadata.Error) kmsg.Response {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	resp.ErrorCode, resp.ErrorMessage = err.Wire()
	for _, t := range req.Topics {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: p})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func reassignments(t *metadata.Topic, wanted *selection) (moving []kmsg.ListPartitionReassignmentsResponseTopicPartition) {
	for i := range int32(len(t.Partitions)) {
		if p := &t.Partitions[i]; p.Reassigning() && wanted.has(t.Name, i) {
			moving = append(moving, kmsg.ListPartitionReassignmentsResponseTopicPartition{
				Partition: i, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
			})
		}
	}
	return moving
}
