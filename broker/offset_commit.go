package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleOffsetCommit(c *call, req *kmsg.OffsetCommitRequest) {
	askGroup(c, req.Group, question[*kmsg.OffsetCommitResponse]{
		ask:     func(g *group.Coordinator, done func(*kmsg.OffsetCommitResponse)) { g.CommitOffsets(req, done) },
		refusal: func(err *kerr.Error) *kmsg.OffsetCommitResponse { return refusedCommit(req, err) },
	})
}

func refusedCommit(req *kmsg.OffsetCommitRequest, err *kerr.Error) *kmsg.OffsetCommitResponse {
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
