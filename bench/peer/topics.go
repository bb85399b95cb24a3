package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/machine"
)

// CreateTopic makes a topic, and waits until all its partitions are served.
func (c *Client) CreateTopic(ctx context.Context, topic string, partitions int, settings map[string]string) error {
	return c.create(ctx, kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: int32(partitions), ReplicationFactor: 1}, settings)
}

// PlaceTopic is CreateTopic with each partition's replicas given, its leader first.
func (c *Client) PlaceTopic(ctx context.Context, topic string, replicas [][]int32, settings map[string]string) error {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for p, nodes := range replicas {
		wanted.ReplicaAssignment = append(wanted.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: nodes})
	}
	return c.create(ctx, wanted, settings)
}

func (c *Client) create(ctx context.Context, wanted kmsg.CreateTopicsRequestTopic, settings map[string]string) error {
	topic, req := wanted.Topic, kmsg.NewPtrCreateTopicsRequest()
	for name, value := range settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req.Topics = append(req.Topics, wanted)
	resp, err := req.RequestWith(ctx, c.kgo)
	for i := 0; err == nil && i < len(resp.Topics); i++ {
		c.topicIDs[topic], err = resp.Topics[i].TopicID, kerr.ErrorForCode(resp.Topics[i].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("creating topic %q: %w", topic, err)
	}
	waited := machine.Await(ctx, "the new topic", 50*time.Millisecond, patience, func() bool {
		_, err = c.Ends(ctx, topic)
		return err == nil
	})
	return errors.Join(waited, err)
}

// SetTopic changes some of a topic's settings. A nil value goes back to the default.
func (c *Client) SetTopic(ctx context.Context, topic string, settings map[string]*string) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		change := kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value}
		if value == nil {
			change.Op = kadm.DeleteConfig
		}
		changes = append(changes, change)
	}
	altered, err := c.admin.AlterTopicConfigs(ctx, changes, topic)
	for _, a := range altered {
		err = cmp.Or(err, a.Err)
	}
	if err != nil {
		return fmt.Errorf("changing the settings of %q: %w", topic, err)
	}
	return nil
}

// Append sends a batch, which must get this offset, to a topic that c created. Several
// goroutines may call it at once.
func (c *Client) Append(ctx context.Context, topic string, partition int, offset int64, batch []byte) error {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, int32(patience.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: c.topicIDs[topic],
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: batch}},
	}}
	resp, err := req.RequestWith(ctx, c.kgo.Broker(nodeID))
	if err == nil {
		err = storedAt(resp, offset)
	}
	if err != nil {
		return fmt.Errorf("writing offset %d of %s-%d: %w", offset, topic, partition, err)
	}
	return nil
}

func storedAt(resp *kmsg.ProduceResponse, offset int64) error {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return errNotOnePartition
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.BaseOffset != offset {
		return fmt.Errorf("it was stored at %d", answer.BaseOffset)
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}
