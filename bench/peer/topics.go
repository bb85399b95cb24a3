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
	values := map[string]*string{}
	for name, value := range settings {
		values[name] = &value
	}
	created, err := c.admin.CreateTopic(ctx, int32(partitions), 1, values, topic)
	if err != nil {
		return fmt.Errorf("creating topic %q: %w", topic, err)
	}
	c.topicIDs[topic] = created.ID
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
