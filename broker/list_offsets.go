package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/replication"
)

// Timestamps that ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	newestRecord        = -3
	earliestLocalOffset = -4
	latestTieredOffset  = -5
	earliestUnuploaded  = -6
)

// specialSince is the first version of ListOffsets that may send each of them.
var specialSince = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, newestRecord: 7, earliestLocalOffset: 8, latestTieredOffset: 9, earliestUnuploaded: 11,
}

func handleListOffsets(c *call, req *kmsg.ListOffsetsRequest) {
	type partition struct {
		topic string
		index int32
	}
	mentions := map[partition]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			mentions[partition{t.Topic, p.Partition}]++
		}
	}

	resp := kmsg.NewPtrListOffsetsResponse()
	s := c.scatter(resp)
	for _, t := range req.Topics {
		topic := kmsg.NewListOffsetsResponseTopic()
		topic.Topic, topic.Partitions = t.Topic, make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			out := &topic.Partitions[i]
			out.Default()
			out.Partition = p.Partition
			switch since, known := specialSince[p.Timestamp]; {
			case mentions[partition{t.Topic, p.Partition}] > 1:
				out.ErrorCode = kerr.InvalidRequest.Code
			case p.Timestamp < 0 && (!known || req.Version < since):
				out.ErrorCode = kerr.UnsupportedVersion.Code
			default:
				s.visit(t.Topic, p.Partition, &out.ErrorCode, listOffset(p, waitLimit(req.TimeoutMillis), out))
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

func listOffset(p kmsg.ListOffsetsRequestTopicPartition, timeout time.Duration, out *kmsg.ListOffsetsResponseTopicPartition) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		answer := func(found replication.Listed, err *kerr.Error) {
			out.Offset, out.LeaderEpoch, out.Timestamp = int64(found.Offset), int32(found.Epoch), found.Timestamp
			done(err)
		}
		if err := r.CheckLeader(batch.Epoch(p.CurrentLeaderEpoch)); err != nil {
			done(err)
			return
		}
		switch p.Timestamp {
		case latestOffset:
			answer(r.Latest(), nil)
		case earliestOffset, earliestLocalOffset:
			answer(r.Earliest(), nil)
		case latestTieredOffset, earliestUnuploaded: // Nothing is tiered.
			answer(replication.NotFound, nil)
		case newestRecord:
			r.Newest(timeout, answer)
		default:
			r.AtTime(p.Timestamp, answer)
		}
	}
}
