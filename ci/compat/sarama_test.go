package compat

import (
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"millrace/ci/node"
)

// A saramaClient sends the request versions of one Kafka release.
type saramaClient struct {
	version sarama.KafkaVersion
}

func (c saramaClient) String() string { return "sarama-" + c.version.String() }

func (c saramaClient) config() *sarama.Config {
	cfg := sarama.NewConfig()
	cfg.Version = c.version
	cfg.Producer.Partitioner = sarama.NewManualPartitioner
	cfg.Producer.Return.Successes = true
	cfg.Consumer.Return.Errors = true
	return cfg
}

func (c saramaClient) write(t *testing.T, n *node.Node, shipments []shipment) {
	for _, s := range shipments {
		var messages []*sarama.ProducerMessage
		for _, r := range s.records {
			m := &sarama.ProducerMessage{Topic: s.topic, Partition: s.index, Key: sarama.StringEncoder(r.key), Value: sarama.StringEncoder(r.value)}
			eachHeader(r.headers, func(key, value string) {
				m.Headers = append(m.Headers, sarama.RecordHeader{Key: []byte(key), Value: []byte(value)})
			})
			messages = append(messages, m)
		}
		cfg := c.config()
		cfg.Producer.Compression = sarama.CompressionCodec(s.codec)
		producer, err := sarama.NewSyncProducer([]string{n.Addr}, cfg)
		check(t, err)
		check(t, producer.SendMessages(messages))
		check(t, producer.Close())
	}
}

func (c saramaClient) read(t *testing.T, n *node.Node, topics []string) logs {
	conn, err := sarama.NewClient([]string{n.Addr}, c.config())
	check(t, err)
	defer func() { check(t, conn.Close()) }()
	consumer, err := sarama.NewConsumerFromClient(conn)
	check(t, err)

	// Open them all before the first reaches its end: the long poll that follows
	// would hold up the requests behind it.
	ends, streams := map[partition]int64{}, map[partition]sarama.PartitionConsumer{}
	for _, topic := range topics {
		indexes, err := conn.Partitions(topic)
		check(t, err)
		for _, index := range indexes {
			ends[partition{topic, index}], err = conn.GetOffset(topic, index, sarama.OffsetNewest)
			check(t, err)
		}
	}
	for p := range ends {
		streams[p], err = consumer.ConsumePartition(p.topic, p.index, sarama.OffsetOldest)
		check(t, err)
	}
	got := logs{}
	for p, stream := range streams {
		for int64(len(got[p])) < ends[p] {
			offset, r := saramaNext(t, stream)
			got.add(t, p, offset, r)
		}
		stream.AsyncClose()
	}
	return got
}

func saramaNext(t *testing.T, stream sarama.PartitionConsumer) (offset int64, r record) {
	select {
	case m := <-stream.Messages():
		var headers []string
		for _, h := range m.Headers {
			headers = append(headers, string(h.Key)+"="+string(h.Value))
		}
		return m.Offset, record{string(m.Key), strings.Join(headers, ","), string(m.Value)}
	case err := <-stream.Errors():
		t.Fatal(err)
	case <-time.After(node.Patience):
		t.Fatal("no record came")
	}
	return 0, record{}
}

func TestOldSaramaVersionsExchangeRecords(t *testing.T) {
	n := node.Start(t, node.Config{DataDir: t.TempDir()})
	x := newExchange(t, saramaClient{sarama.V0_11_0_0}, saramaClient{sarama.V1_0_0_0},
		saramaClient{sarama.V2_0_0_0}, saramaClient{sarama.V2_4_0_0}, saramaClient{sarama.MaxVersion})
	// zstd came with Kafka 2.1.
	for c := range zstd {
		x.addTopic(n, c, false)
	}
	x.write(t, n, 400_000)
	x.verify(t, n)
	n.Stop()
}

func TestMessagesOlderThanBatchesAreRefused(t *testing.T) {
	n := node.Start(t, node.Config{DataDir: t.TempDir()})
	n.CreateTopic("old", 1)
	cfg := saramaClient{sarama.V0_10_2_0}.config()
	cfg.Producer.Retry.Max = 0
	producer, err := sarama.NewSyncProducer([]string{n.Addr}, cfg)
	check(t, err)
	if _, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "old", Value: sarama.StringEncoder(greeting)}); err == nil {
		t.Error("Produce 2 was acknowledged")
	}
	check(t, producer.Close())
	franzClient{}.read(t, n, []string{"old"}).mustEqual(t, logs{})
	n.Stop()
}
