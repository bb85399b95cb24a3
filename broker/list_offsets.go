package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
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

// offsetNotAvailableSince is the first version that knows that error (KIP-207).
const offsetNotAvailableSince = 5

// debuggingReplica is the replica id with which a tool may ask a follower where its log starts.
const debuggingReplica = -2

func handleListOffsets(c *call, req *kmsg.ListOffsetsRequest) {
	mentions := map[namedPartition]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			mentions[namedPartition{t.Topic, p.Partition}]++
		}
	}

	resp := kmsg.NewPtrListOffsetsResponse()
	s := c.scatter(resp)
	for _, t := range req.Topics {
		topic := kmsg.NewListOffsetsResponseTopic()
		topic.Topic, topic.Partitions = t.Topic, make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions))
		denied := c.deny(kmsg.ACLOperationDescribe, access.Topic(t.Topic))
		for i, p := range t.Partitions {
			out := &topic.Partitions[i]
			out.Default()
			out.Partition = p.Partition
			switch since, known := specialSince[p.Timestamp]; {
			case denied != nil:
				out.ErrorCode = denied.Code
			case mentions[namedPartition{t.Topic, p.Partition}] > 1:
				out.ErrorCode = kerr.InvalidRequest.Code
			case p.Timestamp < 0 && (!known || req.Version < since):
				out.ErrorCode = kerr.UnsupportedVersion.Code
			default:
				s.visit(t.Topic, p.Partition, &out.ErrorCode, listOffset(req, p, out))
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

func listOffset(req *kmsg.ListOffsetsRequest, p kmsg.ListOffsetsRequestTopicPartition, out *kmsg.ListOffsetsResponseTopicPartition) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		answer := func(found replication.Listed, err *kerr.Error) {
			out.Offset, out.LeaderEpoch, out.Timestamp = int64(found.Offset), int32(found.Epoch), found.Timestamp
			if err == kerr.OffsetNotAvailable && req.Version < offsetNotAvailableSince {
				err = kerr.LeaderNotAvailable
			}
			done(err)
		}
		latest := r.Latest
		if req.IsolationLevel == readCommitted {
			latest = r.Stable
		}
		// A new leader that finds nothing may only be unaware that it was committed.
		searched := func(found replication.Listed, err *kerr.Error) {
			end, unsure := latest()
			if err == nil && (found == replication.NotFound || req.IsolationLevel == readCommitted && found.Offset >= end.Offset) {
				found, err = replication.NotFound, unsure
			}
			answer(found, err)
		}
		err := r.CheckLeader(batch.Epoch(p.CurrentLeaderEpoch))
		if err == kerr.NotLeaderForPartition && req.ReplicaID == debuggingReplica && p.Timestamp == earliestOffset {
			err = nil
		}
		if err != nil {
			done(err)
			return
		}
		switch p.Timestamp {
		case latestOffset:
			answer(latest())
		case earliestOffset, earliestLocalOffset:
			answer(r.Earliest(), nil)
		case latestTieredOffset, earliestUnuploaded: // Nothing is tiered.
			answer(replication.NotFound, nil)
		case newestRecord:
			r.Newest(waitLimit(req.TimeoutMillis), searched)
		default:
			r.AtTime(p.Timestamp, searched)
		}
	}
}
