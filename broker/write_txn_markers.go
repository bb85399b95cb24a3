package broker

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/engine/batch"
	"millrace/replication"
)

// handleWriteTxnMarkers serves an operator who ends a hanging transaction (KIP-664).
// Coordinators send theirs as errands.
func handleWriteTxnMarkers(c *call, req *kmsg.WriteTxnMarkersRequest) {
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	s := c.scatter(resp)
	s.gathered = func() { c.recordMarkers(req, resp) }
	denied := !c.granted(kmsg.ACLOperationClusterAction, access.Cluster) && !c.may(kmsg.ACLOperationAlter, access.Cluster)
	for _, m := range req.Markers {
		marker := batch.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, CoordinatorEpoch: m.CoordinatorEpoch, Commit: m.Committed}
		written := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(t.Partitions))}
			for i, p := range t.Partitions {
				out := &topic.Partitions[i]
				switch out.Partition = p; {
				case denied:
					out.ErrorCode = kerr.ClusterAuthorizationFailed.Code
				case m.ProducerID < 0 || m.ProducerEpoch < 0:
					out.ErrorCode = kerr.InvalidRequest.Code
				default:
					s.visit(t.Topic, p, &out.ErrorCode, writeMarker(c.node, marker))
				}
			}
			written.Topics = append(written.Topics, topic)
		}
		resp.Markers = append(resp.Markers, written)
	}
	s.finish()
}

func (c *call) recordMarkers(req *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse) {
	for i, m := range req.Markers {
		for _, t := range resp.Markers[i].Topics {
			for _, p := range t.Partitions {
				c.recordCode(topicSubject(t.Topic), "end transaction", p.ErrorCode, slog.Int("partition", int(p.Partition)),
					slog.Int64("producer", m.ProducerID), slog.Int("epoch", int(m.ProducerEpoch)), slog.Bool("commit", m.Committed))
			}
		}
	}
}

func writeMarker(n *Node, m batch.Marker) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		n.shards[n.shardOf(r.ID())].endTransaction(r.ID(), replication.Marker{Marker: m, Serial: replication.AnySerial}, func(err *kerr.Error) {
			if err == kerr.NotCoordinator || err == kerr.CoordinatorLoadInProgress {
				err = kerr.NotLeaderForPartition
			}
			done(err)
		})
	}
}
