package mirror

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// A killed broker forgets a log start that it has not checkpointed, and may register again
// only after its session has ended. So both times are short.
const kafkaSettings = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=3000
log.dirs=%[3]s
log.cleaner.dedupe.buffer.size=8000000
log.flush.start.offset.checkpoint.interval.ms=100
log.index.size.max.bytes=65536
log.initial.task.delay.ms=0
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
`

// kafka is one node of Apache Kafka.
type kafka struct {
	*ecosystem.Program // Its latest process.

	t          *testing.T
	jars, file string
}

func (k *kafka) Launch() {
	k.Program = ecosystem.Start(k.t, "kafka", ecosystem.Java(k.jars, "kafka.Kafka", k.file))
}

func startKafka(t *testing.T) *site {
	addrs := node.FreeAddrs(t, 2)
	settings := fmt.Sprintf(kafkaSettings, addrs[0], addrs[1], filepath.Join(t.TempDir(), "logs")) + strings.Join(brokerSettings, "\n")
	k := &kafka{t: t, jars: node.KafkaJars(t), file: node.SecretFile(t, settings)}
	node.Run(t, "java", append(node.JavaOptions(k.jars), "kafka.tools.StorageTool", "format", "-t", "bWlycm9yLXRlc3Qtc291cg", "-c", k.file)...)
	k.Launch()

	s := site{seeds: addrs[0], brokers: []broker{k}}.in(t)
	s.settle = func() {
		eventually(t, "Kafka to serve", func(ctx context.Context) error {
			if k.Exited() {
				t.Fatal("Kafka has ended")
			}
			brokers, err := s.admin.ListBrokers(ctx)
			if err == nil && len(brokers) == 0 {
				err = errors.New("it is fenced")
			}
			return err
		})
	}
	s.settle()
	return s
}
