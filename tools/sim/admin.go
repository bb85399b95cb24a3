package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// explained adds the broker's message to an error, if there are both.
func explained(err error, message *string) error {
	if err == nil || message == nil {
		return err
	}
	return fmt.Errorf("%w: %s", err, *message)
}

// CreateOn creates a topic of one partition with these replicas, and waits for them all.
func (c *Cluster) CreateOn(name string, replicas []*Broker, settings ...Settings) *Partition {
	c.t.Helper()
	req := CreateRequest(name, -1, Settings{}.With(settings...))
	req.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: idsOf(replicas)}}
	t, err := c.Create(req)
	c.check(err)
	c.RunUntil("the replicas of "+name, t.Partitions[0].AllInSync)
	return t.Partitions[0]
}

// Find returns the topic that a request has made, once any node of a cluster shows it,
// and nil before. It starts the topic's history, so call it only until it succeeds.
func (c *Cluster) Find(req *kmsg.CreateTopicsRequest) *Topic {
	for _, b := range c.Brokers {
		if b.image == nil {
			continue
		}
		if t := b.image.Topic(req.Topics[0].Topic); t != nil {
			return c.adopt(req.Topics[0], t.ID, int32(len(t.Partitions)))
		}
	}
	return nil
}

// ReassignRequest asks for the partition to move. Without replicas it cancels a move.
func (p *Partition) ReassignRequest(replicas ...*Broker) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: adminTimeout, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: p.topic.Name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: p.Index, Replicas: idsOf(replicas)}},
	}}}
}

// Reassign starts to move the partition.
func (p *Partition) Reassign(replicas ...*Broker) {
	c := p.cluster
	c.t.Helper()
	answer := c.Contact().Ask(p.ReassignRequest(replicas...)).(*kmsg.AlterPartitionAssignmentsResponse)
	c.check(explained(kerr.ErrorForCode(answer.ErrorCode), answer.ErrorMessage))
	result := answer.Topics[0].Partitions[0]
	c.check(explained(kerr.ErrorForCode(result.ErrorCode), result.ErrorMessage))
}

// MoveTo reassigns the partition, and waits until the first of the replicas leads it.
func (p *Partition) MoveTo(replicas ...*Broker) {
	p.cluster.t.Helper()
	p.Reassign(replicas...)
	p.cluster.RunUntil(p.String()+" to move", func() bool {
		return p.AllInSync() && slices.Equal(p.Replicas(), replicas) && !p.deposed(replicas[0])
	})
}

// An Election is a kind of ElectLeaders request.
type Election int8

// The values of Election.
const (
	Preferred Election = iota
	Unclean
)

// ElectRequest asks for an election.
func (p *Partition) ElectRequest(kind Election) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{Version: 2, ElectionType: int8(kind), TimeoutMillis: adminTimeout, Topics: []kmsg.ElectLeadersRequestTopic{{
		Topic: p.topic.Name, Partitions: []int32{p.Index},
	}}}
}

// Elect holds an election, and returns Kafka's error.
func (p *Partition) Elect(kind Election) error {
	p.cluster.t.Helper()
	answer := p.cluster.Contact().Ask(p.ElectRequest(kind)).(*kmsg.ElectLeadersResponse)
	if answer.ErrorCode != 0 {
		return kerr.ErrorForCode(answer.ErrorCode)
	}
	result := answer.Topics[0].Partitions[0]
	return explained(kerr.ErrorForCode(result.ErrorCode), result.ErrorMessage)
}

// A Quorum is the Raft group as its leader sees it, by node id and in order.
type Quorum struct {
	Leader           int32
	Voters, Learners []int32
}

// Quorum asks a broker about the Raft group.
func (b *Broker) Quorum() (q Quorum, err error) {
	b.cluster.t.Helper()
	call := b.Try(&kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}})
	b.cluster.RunUntil("an answer", func() bool { return call.Done })
	answer, ok := call.Answer.(*kmsg.DescribeQuorumResponse)
	if !ok {
		return q, ErrNoAnswer
	}
	if answer.ErrorCode != 0 || len(answer.Topics) == 0 {
		return q, errors.Join(errors.New("no quorum is described"), kerr.ErrorForCode(answer.ErrorCode))
	}
	log := answer.Topics[0].Partitions[0]
	return Quorum{log.LeaderID, membersOf(log.CurrentVoters), membersOf(log.Observers)}, kerr.ErrorForCode(log.ErrorCode)
}

func membersOf(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) (ids []int32) {
	for _, state := range states {
		ids = append(ids, state.ReplicaID)
	}
	slices.Sort(ids)
	return ids
}

// Controller is the broker that leads the Raft group.
func (c *Cluster) Controller() *Broker {
	c.t.Helper()
	var q Quorum
	c.Eventually("a controller", func() (err error) {
		q, err = c.Contact().Quorum()
		return err
	})
	return c.Node(q.Leader)
}
