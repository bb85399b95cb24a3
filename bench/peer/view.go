package peer

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A View is what one node tells clients about the cluster.
type View struct {
	Brokers    int
	Partitions []Partition
}

// A Partition's Leader is -1 while it has none.
type Partition struct {
	Leader int32
	InSync []int32
}

// View asks the client's own broker, and no other, about some topics. One that does
// not exist has no partitions.
func (c *Client) View(ctx context.Context, topics ...string) (View, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // Nil would mean all.
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	resp, err := req.RequestWith(ctx, c.kgo.SeedBrokers()[0])
	if err != nil {
		return View{}, err
	}
	view := View{Brokers: len(resp.Brokers)}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			view.Partitions = append(view.Partitions, Partition{p.Leader, p.ISR})
		}
	}
	return view, nil
}

// controller asks the quorum, since Kafka's Metadata names any broker as the controller.
func (c *Client) controller(ctx context.Context) (int32, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	resp, err := req.RequestWith(ctx, c.kgo.SeedBrokers()[0])
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errNotOnePartition)
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.LeaderID, kerr.ErrorForCode(answer.ErrorCode)
}
