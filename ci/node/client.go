package node

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Client connects franz-go to the broker. The caller closes it.
func (n *Node) Client(opts ...kgo.Opt) *kgo.Client {
	n.t.Helper()
	client, err := kgo.NewClient(slices.Concat(n.Login.options(), opts, []kgo.Opt{kgo.SeedBrokers(n.Addr)})...)
	if err != nil {
		n.t.Fatal(err)
	}
	return client
}

// CreateTopic makes a topic with settings written as "key=value".
func (n *Node) CreateTopic(name string, partitions int, settings ...string) {
	n.t.Helper()
	n.CreateReplicatedTopic(name, partitions, -1, settings...)
}

// CreateReplicatedTopic is CreateTopic with a replication factor, or -1 for the default.
func (n *Node) CreateReplicatedTopic(name string, partitions, replicas int, settings ...string) {
	n.t.Helper()
	configs := make(map[string]*string)
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	client := n.Client()
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(Context(n.t), int32(partitions), int16(replicas), configs, name); err != nil {
		n.t.Fatalf("creating topic %s: %v", name, err)
	}
}

// FetchRequest asks for up to maxBytes of one partition, at a version that still
// names its topics.
func FetchRequest(topic string, partition int32, offset int64, maxBytes int32) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, maxBytes
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxBytes = 11, maxBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

// LogStart is the first offset of the broker's own replica, even if that is a follower.
func LogStart(ctx context.Context, broker *kgo.Broker, topic string, partition int32) (int64, error) {
	const earliest, debuggingReplica = -2, -2
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.Timestamp = partition, earliest
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID = debuggingReplica
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return 0, err
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}
