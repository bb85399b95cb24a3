package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/replication"
)

// handleDescribeProducers is answered by any replica (KIP-664).
func handleDescribeProducers(c *call, req *kmsg.DescribeProducersRequest) {
	resp := kmsg.NewPtrDescribeProducersResponse()
	s, seen := c.scatter(resp), map[namedPartition]bool{}
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.DescribeProducersResponseTopicPartition, len(t.Partitions))}
		refusal := kerr.InvalidTopicException
		if metadata.CheckName(t.Topic) == nil {
			refusal = c.deny(kmsg.ACLOperationRead, access.Topic(t.Topic))
		}
		for i, p := range t.Partitions {
			out, key := &topic.Partitions[i], namedPartition{t.Topic, p}
			out.Partition = p
			switch {
			case refusal != nil:
				out.ErrorCode = refusal.Code
			case seen[key]: // The answer stays in proportion to what exists.
				out.ErrorCode = kerr.InvalidRequest.Code
			default:
				s.visit(t.Topic, p, &out.ErrorCode, describeProducers(c.node, out))
			}
			seen[key] = true
		}
		resp.Topics = append(resp.Topics, topic)
	}
	s.finish()
}

func describeProducers(n *Node, out *kmsg.DescribeProducersResponseTopicPartition) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		producers, err := n.shards[n.shardOf(r.ID())].producers(r)
		for _, p := range producers {
			out.ActiveProducers = append(out.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
				ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
				CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: int64(p.OpenSince),
			})
		}
		done(err)
	}
}

// producers asks the group coordinator about __consumer_offsets, whose log has none.
func (s *shard) producers(r *replication.Replica) ([]engine.ProducerState, *kerr.Error) {
	if r.Topic() != metadata.OffsetsTopic {
		return r.Producers()
	}
	g, err := s.groups.coordinator(r.ID())
	if err != nil {
		return nil, kerr.NotLeaderForPartition
	}
	return g.OpenTransactions(), nil
}
