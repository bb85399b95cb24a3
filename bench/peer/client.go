package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const nodeID = 1

var errNotOnePartition = errors.New("the answer is not for one partition")

// A Client asks a broker the suite's own questions, apart from the load.
type Client struct {
	kgo      *kgo.Client
	admin    *kadm.Client
	topicIDs map[string]kadm.TopicID
}

// With lends a new client to use.
func (b *Broker) With(use func(*Client) error) error {
	const soon = 10 * time.Millisecond
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(soon), kgo.RetryBackoffFn(func(int) time.Duration { return soon }))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(patience.Milliseconds()))
	return use(&Client{client, admin, make(map[string]kadm.TopicID)})
}

func (c *Client) listsBroker(ctx context.Context) error {
	meta, err := c.admin.BrokerMetadata(ctx)
	if err == nil && len(meta.Brokers) == 0 {
		return errors.New("the metadata lists no broker")
	}
	return err
}

func (c *Client) deleteTopics(ctx context.Context, except []string) ([]string, error) {
	topics, err := c.admin.ListTopics(ctx)
	for _, topic := range except {
		delete(topics, topic)
	}
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	deleted, err := c.admin.DeleteTopics(ctx, topics.Names()...)
	return topics.Names(), cmp.Or(err, deleted.Error())
}

// Starts lists the first offset of each partition.
func (c *Client) Starts(ctx context.Context, topic string) ([]int64, error) {
	return offsets(ctx, topic, c.admin.ListStartOffsets)
}

// Ends lists the offset after the last of each partition.
func (c *Client) Ends(ctx context.Context, topic string) ([]int64, error) {
	return offsets(ctx, topic, c.admin.ListEndOffsets)
}

// Committed adds up a group's offsets in a topic. Those of an open transaction do not count.
func (c *Client) Committed(ctx context.Context, group, topic string) (sum int64, err error) {
	committed, err := c.admin.FetchOffsets(ctx, group)
	for _, offset := range committed[topic] {
		sum += max(offset.At, 0)
	}
	return sum, cmp.Or(err, committed.Error())
}

func offsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
	listed, err := list(ctx, topic)
	if err = cmp.Or(err, listed.Error()); err == nil && len(listed[topic]) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %q: %w", topic, err)
	}
	all := make([]int64, len(listed[topic]))
	for p := range all {
		all[p] = listed[topic][int32(p)].Offset
	}
	return all, nil
}

// Batch fetches the batch that holds an offset. The first call for a topic also
// looks it up and connects.
func (c *Client) Batch(ctx context.Context, topic string, partition int, offset int64) (*kmsg.RecordBatch, error) {
	if _, known := c.topicIDs[topic]; !known {
		topics, err := c.admin.ListTopics(ctx, topic)
		if err != nil {
			return nil, err
		}
		c.topicIDs[topic] = topics[topic].ID
	}
	// However low the limit, a broker sends one whole batch.
	entry := kmsg.NewFetchRequestTopicPartition()
	entry.Partition, entry.FetchOffset, entry.PartitionMaxBytes = int32(partition), offset, 1
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: c.topicIDs[topic], Partitions: []kmsg.FetchRequestTopicPartition{entry}}}
	resp, err := req.RequestWith(ctx, c.kgo.Broker(nodeID))
	var batch *kmsg.RecordBatch
	if err == nil {
		batch, err = batchWith(resp, offset)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching offset %d of %s-%d: %w", offset, topic, partition, err)
	}
	return batch, nil
}

func batchWith(resp *kmsg.FetchResponse, offset int64) (*kmsg.RecordBatch, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errNotOnePartition)
	}
	answer := resp.Topics[0].Partitions[0]
	var batch kmsg.RecordBatch
	if err := cmp.Or(kerr.ErrorForCode(answer.ErrorCode), batch.ReadFrom(answer.RecordBatches)); err != nil {
		return nil, err
	}
	if offset < batch.FirstOffset || offset > batch.FirstOffset+int64(batch.LastOffsetDelta) {
		return nil, fmt.Errorf("the answer's batch, from offset %d, does not hold it", batch.FirstOffset)
	}
	return &batch, nil
}
