package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
)

// The versions of OffsetFetch at which something begins.
const (
	offsetFetchErrorSince  = 2 // Before it, only partitions have errors.
	offsetFetchGroupsSince = 8
)

type fetchedOffsets = kmsg.OffsetFetchResponseGroup

func handleOffsetFetch(c *call, req *kmsg.OffsetFetchRequest) {
	if req.Version < offsetFetchGroupsSince {
		req.Groups = []kmsg.OffsetFetchRequestGroup{soleGroup(req)}
	}
	ids, denied := make([]string, len(req.Groups)), make([][]kmsg.OffsetFetchResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		ids[i], denied[i] = req.Groups[i].Group, c.siftOffsetFetch(req.Version, &req.Groups[i])
	}
	askEach(c, groupKind, kmsg.ACLOperationDescribe, ids, func(i int) question[fetchedOffsets] {
		return question[fetchedOffsets]{
			ask: func(g *group.Coordinator, done func(fetchedOffsets)) {
				g.FetchOffsets(req.Version, req.RequireStable, req.Groups[i], done)
			},
			refusal: func(err *kerr.Error) fetchedOffsets { return fetchedOffsets{Group: ids[i], ErrorCode: err.Code} },
		}
	}, func(groups []fetchedOffsets) {
		for i := range groups {
			if g := &groups[i]; req.Groups[i].Topics == nil {
				g.Topics = slices.DeleteFunc(g.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return c.hidden(access.Topic(t.Topic)) })
			} else if g.ErrorCode == 0 {
				g.Topics = append(g.Topics, denied[i]...)
			}
		}
		boundMetadata(groups, c.conn.shard.memory.limit/2)
		c.respond(offsetFetchResponse(req, groups))
	})
}

// siftOffsetFetch leaves a list of topics that it empties distinct from the null one, which asks for all.
func (c *call) siftOffsetFetch(version int16, g *kmsg.OffsetFetchRequestGroup) []kmsg.OffsetFetchResponseGroupTopic {
	if c.hidden(access.Group(g.Group)) {
		return nil
	}
	return sift(&g.Topics, func(t kmsg.OffsetFetchRequestGroupTopic) *kerr.Error {
		return c.denyTopic(kmsg.ACLOperationDescribe, t.Topic, t.TopicID, version >= offsetsByIDSince)
	}, func(t kmsg.OffsetFetchRequestGroupTopic, err *kerr.Error) kmsg.OffsetFetchResponseGroupTopic {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: err.Code,
			})
		}
		return topic
	})
}

// soleGroup restates an old request. A null list of topics still asks for all.
func soleGroup(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil || req.Version < offsetFetchErrorSince {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	return g
}

// boundMetadata refuses the groups whose offsets' metadata would take the answer
// past room. Naming one partition over and over costs a client four bytes each time.
func boundMetadata(groups []fetchedOffsets, room int) {
	for i, g := range groups {
		if size := metadataBytes(g); size <= room {
			room -= size
		} else {
			groups[i] = fetchedOffsets{Group: g.Group, ErrorCode: kerr.InvalidRequest.Code}
		}
	}
}

func metadataBytes(g fetchedOffsets) (n int) {
	for _, t := range g.Topics {
		for _, p := range t.Partitions {
			if p.Metadata != nil {
				n += len(*p.Metadata)
			}
		}
	}
	return n
}

func offsetFetchResponse(req *kmsg.OffsetFetchRequest, groups []fetchedOffsets) *kmsg.OffsetFetchResponse {
	if req.Version >= offsetFetchGroupsSince {
		return &kmsg.OffsetFetchResponse{Groups: groups}
	}
	g := groups[0]
	if g.ErrorCode != 0 && req.Version < offsetFetchErrorSince {
		return refusedPartitions(req, g.ErrorCode)
	}
	resp := &kmsg.OffsetFetchResponse{ErrorCode: g.ErrorCode}
	for _, t := range g.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func refusedPartitions(req *kmsg.OffsetFetchRequest, code int16) *kmsg.OffsetFetchResponse {
	resp := kmsg.NewPtrOffsetFetchResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, Metadata: new(""), ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
