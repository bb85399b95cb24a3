package differential

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

const (
	classicGroupLimit  = 5
	consumerGroupLimit = 4
	longestTransaction = 900_000 // In milliseconds.
)

// sharedSettings are given to both brokers.
var sharedSettings = []string{
	// What runs by the clock happens at once, or never.
	"group.initial.rebalance.delay.ms=0",
	"group.consumer.assignment.interval.ms=0",
	"group.consumer.max.session.timeout.ms=1800000",
	"group.consumer.session.timeout.ms=1800000",
	"offsets.retention.check.interval.ms=864000000",
	"log.retention.check.interval.ms=864000000",
	"log.cleaner.backoff.ms=864000000",
	"broker.session.timeout.ms=864000000",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms=20",
	"log.segment.delete.delay.ms=1000",
	"connection.failed.authentication.delay.ms=0",
	// With one thread at each stage, Kafka takes requests in the order of their arrival.
	"num.network.threads=1",
	"num.io.threads=1",
	"group.coordinator.threads=1",
	"group.coordinator.append.linger.ms=0",
	"group.consumer.assignor.offload.enable=false",
	// Range comes first, and so is the default, because its result is specified.
	"group.consumer.assignors=range,uniform",
	"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
	"connections.max.reauth.ms=864000000", // Without it, Kafka lets nobody log in again.
	"min.insync.replicas=1",               // Kafka stores it for the cluster unasked, and Millrace if given.
	"offsets.topic.num.partitions=3",
	"offsets.topic.replication.factor=1",
	"transaction.state.log.num.partitions=3",
	"transaction.state.log.replication.factor=1",
	"transaction.state.log.min.isr=1",
	fmt.Sprint("transaction.max.timeout.ms=", longestTransaction),
	fmt.Sprint("group.max.size=", classicGroupLimit),
	fmt.Sprint("group.consumer.max.size=", consumerGroupLimit),
}

const kafkaSettings = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,SASL_PLAINTEXT://%[4]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
controller.quorum.voters=1@%[2]s
controller.quorum.append.linger.ms=0
log.dirs=%[3]s
log.initial.task.delay.ms=0
producer.id.expiration.check.interval.ms=864000000
max.incremental.fetch.session.cache.slots=10000000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="%[5]s" user_bob="%[5]s";
listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// startKafka runs Apache Kafka until the test ends.
func startKafka(t *testing.T) listeners {
	dir, addrs := t.TempDir(), freeAddresses(t, 3)
	file := filepath.Join(dir, "server.properties")
	text := fmt.Sprintf(kafkaSettings, addrs[0], addrs[1], filepath.Join(dir, "logs"), addrs[2], password) + strings.Join(sharedSettings, "\n")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	jvm := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", strings.TrimSpace(node.Run(t, "../kafka/classpath.sh"))}
	node.Run(t, "java", slices.Concat(jvm, []string{"kafka.tools.StorageTool", "format", "-t", "ZGlmZmVyZW50aWFsLXRlcw", "-c", file})...)

	var output node.Output
	cmd := exec.CommandContext(t.Context(), "java", slices.Concat(jvm, []string{"kafka.Kafka", file})...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	running, ended := context.WithCancelCause(context.Background())
	go func() { ended(cmd.Wait()) }()
	t.Cleanup(func() { <-running.Done() }) // The test's context has killed it.

	node.Await(t, "Kafka to listen", func() bool {
		if running.Err() != nil {
			t.Fatalf("Kafka ended: %v\n%s", context.Cause(running), &output)
		}
		return listening(addrs[0]) && listening(addrs[2])
	})
	return listeners{addrs[0], addrs[2]}
}

func listening(addr string) bool {
	c, err := net.Dial("tcp", addr)
	if err == nil {
		c.Close()
	}
	return err == nil
}

// freeAddresses has the kernel pick ports, since Kafka must know its own beforehand.
func freeAddresses(t *testing.T, n int) (addrs []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

const shards = 2

func startMillrace(t *testing.T) listeners {
	sasl := freeAddresses(t, 1)[0]
	args := []string{"--shards", fmt.Sprint(shards), "--listen", "sasl_plaintext://" + sasl, "--set", fmt.Sprint("login.timeout.ms=", longMillis)}
	for _, setting := range sharedSettings {
		args = append(args, "--set", setting)
	}
	return listeners{node.Start(t, node.Config{DataDir: t.TempDir(), Args: args}).Addr, sasl}
}

// accessSettings have Millrace do what Kafka's file says of its authorizer.
var accessSettings = map[string]string{"acl.mode": "enforce", "super.users": "User:ANONYMOUS"}

func (b *broker) enforceACLs() {
	cluster := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker}
	for name, value := range accessSettings {
		cluster.Configs = append(cluster.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	b.must(b.control[0], &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{cluster}})
}
