package node

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Client connects franz-go to the broker. The caller closes it.
func (n *Node) Client(opts ...kgo.Opt) *kgo.Client {
	n.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(n.Addr))...)
	if err != nil {
		n.t.Fatal(err)
	}
	return client
}

// CreateTopic makes a topic with settings written as "key=value".
func (n *Node) CreateTopic(name string, partitions int, settings ...string) {
	n.t.Helper()
	configs := make(map[string]*string)
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	client := n.Client()
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(Context(n.t), int32(partitions), -1, configs, name); err != nil {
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
