package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

type franzClient struct{}

var franzCodecs = [codecs]kgo.CompressionCodec{
	kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
}

func (franzClient) String() string { return "franz-go" }

func (franzClient) write(t *testing.T, n *node.Node, shipments []shipment) {
	for _, s := range shipments {
		var records []*kgo.Record
		for _, r := range s.records {
			out := &kgo.Record{Topic: s.topic, Partition: s.index, Key: []byte(r.key), Value: []byte(r.value)}
			eachHeader(r.headers, func(key, value string) {
				out.Headers = append(out.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
			})
			records = append(records, out)
		}
		producer := n.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(franzCodecs[s.codec]))
		err := producer.ProduceSync(node.Context(t), records...).FirstErr()
		producer.Close()
		check(t, err)
	}
}

func (franzClient) read(t *testing.T, n *node.Node, topics []string) logs {
	consumer := n.Client(kgo.ConsumeTopics(topics...))
	defer consumer.Close()
	ctx := node.Context(t)
	ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topics...)
	check(t, err)
	check(t, ends.Error())
	var left int64
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })

	got := logs{}
	for left > 0 {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		for _, r := range fetches.Records() {
			var headers []string
			for _, h := range r.Headers {
				headers = append(headers, h.Key+"="+string(h.Value))
			}
			got.add(t, partition{r.Topic, r.Partition}, r.Offset, record{string(r.Key), strings.Join(headers, ","), string(r.Value)})
			left--
		}
	}
	return got
}

type franzApp struct {
	protocol protocol
}

func (franzApp) produce(t *testing.T, n *node.Node, topic string, lines []string) {
	var records []*kgo.Record
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "\t")
		records = append(records, kgo.KeyStringRecord(key, value))
	}
	producer := n.Client(kgo.DefaultProduceTopic(topic))
	defer producer.Close()
	check(t, producer.ProduceSync(node.Context(t), records...).FirstErr())
}

func (a franzApp) consume(t *testing.T, n *node.Node, group, topic string, out io.Writer) func() {
	opts := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)}
	if a.protocol == consumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	consumer := n.Client(opts...)
	return background(t, func(ctx context.Context) {
		defer consumer.Close()
		for {
			fetches := consumer.PollFetches(ctx)
			for r := range fetches.RecordsAll() {
				fmt.Fprintln(out, entryOf(r))
			}
			if errors.Is(fetches.Err(), context.Canceled) {
				return
			}
			fetches.EachError(func(_ string, _ int32, err error) { t.Log("franz-go:", err) })
		}
	})
}
