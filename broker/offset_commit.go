package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

// offsetsByIDSince is the version from which OffsetCommit and OffsetFetch name topics by id.
const offsetsByIDSince = 10

func handleOffsetCommit(c *call, req *kmsg.OffsetCommitRequest) {
	if err := c.denyMember(req.Group); err != nil {
		c.respond(refusedCommit(req, err))
		return
	}
	ask := func(g *group.Coordinator, done func(*kmsg.OffsetCommitResponse)) { g.CommitOffsets(req, done) }
	commitAllowed(c, req, ask, func(resp *kmsg.OffsetCommitResponse) { c.respond(resp) })
}

// commitAllowed takes the topics that the client may not read out of req, has ask commit
// what is left, and calls then on the call's loop with the answer for both.
func commitAllowed(c *call, req *kmsg.OffsetCommitRequest, ask func(*group.Coordinator, func(*kmsg.OffsetCommitResponse)), then func(*kmsg.OffsetCommitResponse)) {
	denied := sift(&req.Topics, func(t kmsg.OffsetCommitRequestTopic) *kerr.Error {
		return c.denyTopic(kmsg.ACLOperationRead, t.Topic, t.TopicID, req.Version >= offsetsByIDSince)
	}, refusedCommitTopic)
	question[*kmsg.OffsetCommitResponse]{
		ask:     ask,
		refusal: func(err *kerr.Error) *kmsg.OffsetCommitResponse { return refusedCommit(req, err) },
	}.toID(c, groupKind, req.Group, func(resp *kmsg.OffsetCommitResponse) {
		resp.Topics = slices.Insert(resp.Topics, 0, denied...)
		then(resp)
	})
}

func refusedCommit(req *kmsg.OffsetCommitRequest, err *kerr.Error) *kmsg.OffsetCommitResponse {
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, refusedCommitTopic(t, err))
	}
	return resp
}

func refusedCommitTopic(t kmsg.OffsetCommitRequestTopic, err *kerr.Error) kmsg.OffsetCommitResponseTopic {
	topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
	for _, p := range t.Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code})
	}
	return topic
}
