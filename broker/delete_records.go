package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/replication"
)

func handleDeleteRecords(c *call, req *kmsg.DeleteRecordsRequest) {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	s := c.scatter(resp)
	for _, t := range req.Topics {
		topic := kmsg.NewDeleteRecordsResponseTopic()
		topic.Topic, topic.Partitions = t.Topic, make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			out := &topic.Partitions[i]
			out.Partition, out.LowWatermark = p.Partition, -1
			s.visit(t.Topic, p.Partition, &out.ErrorCode, deleteBefore(engine.Offset(p.Offset), waitLimit(req.TimeoutMillis), out))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

func deleteBefore(offset engine.Offset, timeout time.Duration, out *kmsg.DeleteRecordsResponseTopicPartition) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		if metadata.Internal(r.Topic()) {
			done(kerr.InvalidTopicException)
			return
		}
		r.DeleteBefore(offset, timeout, func(start engine.Offset, err *kerr.Error) {
			out.LowWatermark = int64(start)
			done(err)
		})
	}
}
