package parity

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// smallBatch is the size of the input's batches and of package streams' fetches. One side of
// a join thus often runs dry while the broker has more, and commits fall all over the input.
const smallBatch = 1024

// A broker is the address of Millrace or of Apache Kafka.
type broker string

func startMillrace(t *testing.T) broker {
	args := []string{"--shards", "1", "--set", "group.initial.rebalance.delay.ms=0"}
	return broker(node.Start(t, node.Config{DataDir: t.TempDir(), Args: args}).Addr)
}

const kafkaSettings = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
log.cleaner.dedupe.buffer.size=8000000
log.index.size.max.bytes=65536
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=3
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=3
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
`

// launchKafka starts Apache Kafka. Its result waits until Kafka serves.
func launchKafka(t *testing.T) func(*testing.T) broker {
	jars, addrs := classPath(t, "ci/kafka/pom.xml"), node.FreeAddrs(t, 2)
	file := node.SecretFile(t, fmt.Sprintf(kafkaSettings, addrs[0], addrs[1], t.TempDir()))
	ecosystem.Start(t, "format", ecosystem.Java(jars, "kafka.tools.StorageTool", "format", "-t", "c3RyZWFtcy1wYXJpdHktdA", "-c", file)).Wait()
	kafka := ecosystem.Start(t, "kafka", ecosystem.Java(jars, "kafka.Kafka", file))
	admin := kadm.NewClient(ecosystem.Client(t, addrs[0]))
	return func(t *testing.T) broker {
		node.Await(t, "Kafka to serve", func() bool {
			if kafka.Exited() {
				t.Fatal("Kafka has ended")
			}
			brokers, err := admin.ListBrokers(t.Context())
			return err == nil && len(brokers) > 0
		})
		return broker(addrs[0])
	}
}

// create makes topics that keep their records, however old the timestamps.
func (b broker) create(t *testing.T, topics []string) {
	admin := kadm.NewClient(ecosystem.Client(t, string(b)))
	created, err := admin.CreateTopics(node.Context(t), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	node.Check(t, errors.Join(err, created.Error()))
}

func (b broker) writeInput(t *testing.T, cases []*testCase) {
	var topics []string
	var records []*kgo.Record
	for _, c := range cases {
		topics = append(topics, c.inputTopics()...)
		for _, e := range c.input {
			records = append(records, e.record(c))
		}
	}
	b.create(t, topics)
	client := ecosystem.Client(t, string(b), kgo.ProducerBatchMaxBytes(smallBatch),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(len(records)))
	node.Check(t, client.ProduceSync(node.Context(t), records...).FirstErr())
}

// createOutputs makes the topics to which one run of the cases writes.
func (b broker) createOutputs(t *testing.T, cases []*testCase, suffix string) {
	var topics []string
	for _, c := range cases {
		topics = append(topics, c.topic(suffix))
	}
	b.create(t, topics)
}

func (b broker) readOutput(t *testing.T, c *testCase, suffix string) results {
	return c.parse(t, ecosystem.ReadAll(t, string(b), c.topic(suffix), kgo.ReadCommitted()))
}
