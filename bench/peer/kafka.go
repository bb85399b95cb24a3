package peer

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// JVMFlags are those of Kafka's own start script.
var JVMFlags = []string{
	"-Xms1G", "-Xmx1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
	"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
	"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

// kafkaProperties leave everything about speed at its default. The last two let a
// deleted topic's files go at once.
const kafkaProperties = `process.roles=broker,controller
controller.listener.names=CONTROLLER
log.dirs=%s
log.segment.delete.delay.ms=100
log.initial.task.delay.ms=100
`

// loneProperties end with one that keeps a frozen broker from being fenced.
const loneProperties = `node.id=1
controller.quorum.voters=1@%[2]s
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
broker.session.timeout.ms=86400000
`

// memberProperties give replication a listener of its own, as Millrace has. Every
// timeout is the default.
const memberProperties = `node.id=%[1]d
controller.quorum.voters=%[2]s
listeners=PLAINTEXT://%[3]s,PEER://%[4]s,CONTROLLER://%[6]s
advertised.listeners=PLAINTEXT://%[3]s,PEER://%[5]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PEER
`

// secureProperties follow loneProperties, and replace their listeners.
const secureProperties = `listeners=PLAINTEXT://%s,CONTROLLER://%s,SASL_SSL://%s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.cipher.suites=%s
sasl.enabled.mechanisms=SCRAM-SHA-256
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=` + superuser + "\n"

// Kafka is Apache Kafka, with every node both broker and controller.
type Kafka struct {
	ClassPath  string   // A directory of jars, followed by "/*".
	Properties []string // More of them, each as name=value.
}

func propertiesPath(b *Broker) string { return filepath.Join(b.Dir, "server.properties") }

func nodeProperties(b *Broker) string {
	if b.secure() {
		return fmt.Sprintf(loneProperties, b.Addr, b.controller) +
			fmt.Sprintf(secureProperties, b.Addr, b.controller, b.SecureAddr, b.keyPath(), tls.CipherSuiteName(cipher))
	}
	if b.cluster == nil {
		return fmt.Sprintf(loneProperties, b.Addr, b.controller)
	}
	voters := b.cluster.voters(func(node *Broker) string { return node.controller })
	return fmt.Sprintf(memberProperties, b.ID, voters, b.Addr, b.peer, b.peerAdvertised, b.controller)
}

func (k Kafka) format(ctx context.Context, b *Broker) error {
	const clusterID = "bWlsbHJhY2UtYmVuY2gtMQ"
	properties := fmt.Sprintf(kafkaProperties, b.Logs()) + nodeProperties(b) + strings.Join(k.Properties, "\n")
	if err := os.WriteFile(propertiesPath(b), []byte(properties), 0o600); err != nil {
		return err
	}
	return b.cgroup.Run(exec.CommandContext(ctx, "java", "-cp", k.ClassPath,
		"kafka.tools.StorageTool", "format", "-t", clusterID, "-c", propertiesPath(b)))
}

func (k Kafka) command(b *Broker) *exec.Cmd {
	return exec.Command("java", slices.Concat(JVMFlags, []string{"-cp", k.ClassPath, "kafka.Kafka", propertiesPath(b)})...)
}

// enforce has nothing to do: the properties name an authorizer.
func (Kafka) enforce(context.Context, *Client) error { return nil }

// Versions returns Kafka's and Java's.
func (k Kafka) Versions(ctx context.Context) (kafka, java string, err error) {
	const prefix, suffix = "kafka-clients-", ".jar"
	jars, _ := filepath.Glob(filepath.Join(filepath.Dir(k.ClassPath), prefix+"*"+suffix))
	if len(jars) != 1 {
		return "", "", fmt.Errorf("the class path %q does not hold one Kafka; ci/kafka/classpath.sh prints one that does", k.ClassPath)
	}
	output, err := exec.CommandContext(ctx, "java", "--version").Output()
	if err != nil {
		return "", "", fmt.Errorf("running java: %w", err)
	}
	java, _, _ = strings.Cut(string(output), "\n")
	return strings.TrimSuffix(strings.TrimPrefix(filepath.Base(jars[0]), prefix), suffix), java, nil
}
