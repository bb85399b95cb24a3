package broker

import (
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

const (
	// metadataTopic is what Kafka calls the quorum's log.
	metadataTopic = "__cluster_metadata"
	// peerListenerName is what a member's peer address is listed under.
	peerListenerName = "PEER"
)

func handleDescribeQuorum(c *call, req *kmsg.DescribeQuorumRequest) {
	if err := c.forbid(kmsg.ACLOperationDescribe, access.Cluster); err != nil {
		c.respond(&kmsg.DescribeQuorumResponse{ErrorCode: err.Kind.Code, ErrorMessage: &err.Reason})
		return
	}
	if t := req.Topics; len(t) != 1 || t[0].Topic != metadataTopic || len(t[0].Partitions) != 1 || t[0].Partitions[0].Partition != 0 {
		c.respond(refusedQuorum(req, metadata.Errorf(kerr.UnknownTopicOrPartition, "the only quorum is that of %s-0", metadataTopic)))
		return
	}
	c.node.controller.DescribeQuorum(c.loop(), func(q controller.Quorum, err *metadata.Error) {
		if err != nil {
			c.respond(refusedQuorum(req, err))
		} else {
			c.respond(quorumResponse(q))
		}
	})
}

func refusedQuorum(req *kmsg.DescribeQuorumRequest, err *metadata.Error) kmsg.Response {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	for _, t := range req.Topics {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition}
			out.ErrorCode, out.ErrorMessage = err.Wire()
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func quorumResponse(q controller.Quorum) kmsg.Response {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	out := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: q.Leader, LeaderEpoch: int32(q.Term), HighWatermark: int64(q.Commit)}
	for _, m := range q.Members {
		if m.Voter {
			out.CurrentVoters = append(out.CurrentVoters, memberState(m))
		} else {
			out.Observers = append(out.Observers, memberState(m))
		}
		// A node whose disk was replaced is two members for a moment.
		if !slices.ContainsFunc(resp.Nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID == m.Node }) {
			resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: m.Node, Listeners: peerListeners(m.Addr)})
		}
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{out}}}
	return resp
}

// memberState gives the Raft id as the directory id. Both tell a node from its former self.
func memberState(m controller.QuorumMember) kmsg.DescribeQuorumResponseTopicPartitionReplicaState {
	out := kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
		ReplicaID: m.Node, LogEndOffset: int64(m.Match),
		LastFetchTimestamp: millisOrNever(m.LastHeard), LastCaughtUpTimestamp: millisOrNever(m.LastCaughtUp),
	}
	binary.BigEndian.PutUint64(out.ReplicaDirectoryID[8:], m.RaftID)
	return out
}

func millisOrNever(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

// peerListeners is empty for a node on its own, which has no peer address.
func peerListeners(addr string) []kmsg.DescribeQuorumResponseNodeListener {
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil
	}
	return []kmsg.DescribeQuorumResponseNodeListener{{Name: peerListenerName, Host: host, Port: uint16(port)}}
}
