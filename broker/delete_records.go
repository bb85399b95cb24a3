package broker

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/replication"
)

func handleDeleteRecords(c *call, req *kmsg.DeleteRecordsRequest) {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	s := c.scatter(resp)
	s.gathered = func() { c.recordDeletions(resp) }
	for _, t := range req.Topics {
		topic := kmsg.NewDeleteRecordsResponseTopic()
		topic.Topic, topic.Partitions = t.Topic, make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		denied := c.deny(kmsg.ACLOperationDelete, access.Topic(t.Topic))
		for i, p := range t.Partitions {
			out := &topic.Partitions[i]
			if out.Partition, out.LowWatermark, out.ErrorCode = p.Partition, -1, codeOf(denied); denied == nil {
				s.visit(t.Topic, p.Partition, &out.ErrorCode, deleteBefore(engine.Offset(p.Offset), waitLimit(req.TimeoutMillis), out))
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

// recordDeletions gives a partition that is named again another line only if more of it went.
func (c *call) recordDeletions(resp *kmsg.DeleteRecordsResponse) {
	recorded := map[namedPartition]int64{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			key := namedPartition{t.Topic, p.Partition}
			if start, again := recorded[key]; !again || p.LowWatermark > start {
				recorded[key] = p.LowWatermark
				c.recordCode(topicSubject(t.Topic), "delete records", p.ErrorCode, slog.Int("partition", int(p.Partition)), slog.Int64("start", p.LowWatermark))
			}
		}
	}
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
