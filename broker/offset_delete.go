package broker

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
)

func handleOffsetDelete(c *call, req *kmsg.OffsetDeleteRequest) {
	type response = kmsg.OffsetDeleteResponse
	refusal := func(err *kerr.Error) *response { return &response{ErrorCode: err.Code} }
	if err := c.deny(kmsg.ACLOperationDelete, access.Group(req.Group)); err != nil {
		c.respond(refusal(err))
		return
	}
	denied := sift(&req.Topics, func(t kmsg.OffsetDeleteRequestTopic) *kerr.Error {
		return c.deny(kmsg.ACLOperationRead, access.Topic(t.Topic))
	}, refusedOffsetDeletion)
	question[*response]{
		ask:     func(g *group.Coordinator, done func(*response)) { g.DeleteOffsets(req, done) },
		refusal: refusal,
	}.toID(c, groupKind, req.Group, func(resp *response) {
		if gone := deletedOffsets(resp); len(gone) > 0 || resp.ErrorCode != 0 {
			c.recordCode(groupSubject(req.Group), "delete offsets", resp.ErrorCode, slog.String("partitions", strings.Join(gone, ",")))
		}
		if resp.ErrorCode == 0 {
			resp.Topics = append(denied, resp.Topics...)
		}
		c.respond(resp)
	})
}

func refusedOffsetDeletion(t kmsg.OffsetDeleteRequestTopic, err *kerr.Error) kmsg.OffsetDeleteResponseTopic {
	topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
	for _, p := range t.Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code})
	}
	return topic
}

// deletedOffsets names each partition that has no offset now, once.
func deletedOffsets(resp *kmsg.OffsetDeleteResponse) (names []string) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				names = append(names, fmt.Sprintf("%s-%d", t.Topic, p.Partition))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
