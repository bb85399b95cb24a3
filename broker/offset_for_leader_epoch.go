package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/replication"
)

func handleOffsetForLeaderEpoch(c *call, req *kmsg.OffsetForLeaderEpochRequest) {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	s := c.scatter(resp)
	for _, t := range req.Topics {
		topic := kmsg.NewOffsetForLeaderEpochResponseTopic()
		topic.Topic, topic.Partitions = t.Topic, make([]kmsg.OffsetForLeaderEpochResponseTopicPartition, len(t.Partitions))
		denied := c.denyUnless(kmsg.ACLOperationClusterAction, kmsg.ACLOperationDescribe, t.Topic)
		for i, p := range t.Partitions {
			out := &topic.Partitions[i]
			out.Default()
			if out.Partition, out.ErrorCode = p.Partition, codeOf(denied); denied == nil {
				s.visit(t.Topic, p.Partition, &out.ErrorCode, findEpochEnd(p, out))
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

func findEpochEnd(p kmsg.OffsetForLeaderEpochRequestTopicPartition, out *kmsg.OffsetForLeaderEpochResponseTopicPartition) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		end, err := r.EpochEnd(batch.Epoch(p.CurrentLeaderEpoch), batch.Epoch(p.LeaderEpoch))
		out.LeaderEpoch, out.EndOffset = int32(end.Epoch), int64(end.Offset)
		done(err)
	}
}
