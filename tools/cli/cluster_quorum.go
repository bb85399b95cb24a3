package cli

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataTopic = "__cluster_metadata"
	// voterLag is how long a voter may trail the metadata log and still be counted on.
	voterLag = time.Second
)

// A quorum is the members of the metadata log, as their leader sees them.
type quorum struct {
	leader  int32
	voters  []int32
	current []int32          // The voters that hold the log.
	members []int32          // Learners too.
	peers   map[int32]string // Peer addresses.
}

func (v *survey) describeQuorum(ctx context.Context) (quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := within(ctx, v.cluster.patience(), v.source, req.RequestWith)
	if err == nil {
		err = answerError("the quorum", resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return quorum{}, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return quorum{}, refused("the quorum", errLeftOut, "")
	}
	log := resp.Topics[0].Partitions[0]
	return quorumOf(log, resp.Nodes), answerError("the quorum", log.ErrorCode, log.ErrorMessage)
}

func quorumOf(log kmsg.DescribeQuorumResponseTopicPartition, nodes []kmsg.DescribeQuorumResponseNode) quorum {
	q := quorum{leader: log.LeaderID, peers: map[int32]string{}}
	var now int64 // By the leader's clock.
	for _, voter := range log.CurrentVoters {
		now = max(now, voter.LastCaughtUpTimestamp)
	}
	for _, learner := range log.Observers {
		q.members = append(q.members, learner.ReplicaID)
	}
	for _, voter := range log.CurrentVoters {
		// A wiped node comes back as a learner, beside the voter that it was.
		replaced := slices.Contains(q.members, voter.ReplicaID)
		recent := voter.LastCaughtUpTimestamp > 0 && now-voter.LastCaughtUpTimestamp < voterLag.Milliseconds()
		if !replaced && (recent || voter.LogEndOffset >= log.HighWatermark) {
			q.current = append(q.current, voter.ReplicaID)
		}
		q.voters, q.members = append(q.voters, voter.ReplicaID), append(q.members, voter.ReplicaID)
	}
	slices.Sort(q.voters)
	for _, n := range nodes {
		if len(n.Listeners) > 0 && n.Listeners[0].Host != "" {
			q.peers[n.NodeID] = net.JoinHostPort(n.Listeners[0].Host, decimal(int(n.Listeners[0].Port)))
		}
	}
	return q
}
