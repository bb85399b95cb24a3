package compat

import (
	"context"
	"flag"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"millrace/ci/node"
)

var full = flag.Bool("full", false, "add the Python and Node.js clients, and the long tests")

func needFull(t *testing.T) {
	if !*full {
		t.Skip(`part of "make compat-full"`)
	}
}

// A protocol is a value of the consumers' group.protocol.
type protocol string

const (
	classicProtocol  protocol = "classic"
	consumerProtocol protocol = "consumer" // KIP-848
)

// An isolation is a value of the consumers' isolation.level.
type isolation string

const (
	defaultIsolation isolation = "default"
	readCommitted    isolation = "read_committed"
)

// An app uses a client as a newcomer would. It sets the group, the protocol and a
// start at the earliest offset; partitioning, acks, commits and timeouts are the
// client's defaults.
type app interface {
	// produce sends lines of a key, a tab and a value, and returns once all are acknowledged.
	produce(t *testing.T, n *node.Node, topic string, lines []string)
	// consume prints each record that it gets as an entry, until leave closes the consumer.
	consume(t *testing.T, n *node.Node, group, topic string, level isolation, out io.Writer) (leave func())
	// transact has every record acknowledged before it ends a transaction. Each also commits its
	// number, from 1, as the offset of partition 0 for a group with the transactional id's name.
	transact(t *testing.T, n *node.Node, topic, id string, plan []transaction)
}

type appCase struct {
	name string
	app
	protocol protocol
	// codecs is the first codec that the client cannot read.
	codecs codec
}

// eachApp runs a test for every client, side by side.
func eachApp(t *testing.T, test func(*testing.T, appCase)) {
	for _, c := range allApps(t) {
		t.Run(c.name+"/"+string(c.protocol), func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func allApps(t *testing.T) []appCase {
	javaApp := compileJavaApp(t)
	cases := []appCase{
		{"java", javaApp(classicProtocol), classicProtocol, codecs},
		{"java", javaApp(consumerProtocol), consumerProtocol, codecs},
		{"franz-go", franzApp{protocol: classicProtocol}, classicProtocol, codecs},
		{"franz-go", franzApp{protocol: consumerProtocol}, consumerProtocol, codecs},
		{"sarama", saramaApp{}, classicProtocol, codecs},
		{"kcat", kcatApp{}, classicProtocol, codecs},
	}
	if *full {
		cases = append(cases, scriptApps(t)...)
	}
	return cases
}

// scriptApps are the clients for Python and Node.js.
func scriptApps(t *testing.T) []appCase {
	dir := strings.TrimSpace(node.Run(t, "./install.sh"))
	python := func(args ...string) script { return append(script{dir + "/venv/bin/python", "-B", "-E"}, args...) }
	return []appCase{
		{"confluent-kafka", python("testdata/confluent_app.py", "classic"), classicProtocol, codecs},
		{"confluent-kafka", python("testdata/confluent_app.py", "consumer"), consumerProtocol, codecs},
		{"kafka-python", python("testdata/kafka_python_app.py"), classicProtocol, codecs},
		{"aiokafka", python("testdata/aiokafka_app.py"), classicProtocol, codecs},
		{"kafkajs", script{"env", "NODE_PATH=" + dir + "/node_modules", "node", "testdata/kafkajs_app.js"}, classicProtocol, snappy},
	}
}

// A script is the command of an app in testdata. It takes "produce BROKER TOPIC FILE",
// "consume BROKER TOPIC GROUP ISOLATION" and then SIGTERM, or "transact BROKER TOPIC FILE ID",
// in whose file a line of "commit" or "abort" ends each transaction. Those for Python and Node.js
// log in as the file of librdkafka's properties in $LOGIN says.
type script []string

// compileJavaApp does once what each start from source would repeat.
func compileJavaApp(t *testing.T) func(protocol) script {
	classes, jars := t.TempDir(), node.KafkaJars(t)
	node.Run(t, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes, "testdata/App.java")
	options := node.JavaOptions(classes + ":" + jars)
	return func(p protocol) script { return slices.Concat(script{"java"}, options, script{"App", string(p)}) }
}

// words are the arguments of env that run the script against a node.
func (s script) words(t *testing.T, n *node.Node, verb string, args ...string) []string {
	return slices.Concat(script{"LOGIN=" + n.Login.RdkafkaProperties(t)}, s, script{verb, n.Addr}, args)
}

func (s script) produce(t *testing.T, n *node.Node, topic string, lines []string) {
	node.Run(t, "env", s.words(t, n, "produce", topic, linesFile(t, lines))...)
}

func (s script) consume(t *testing.T, n *node.Node, group, topic string, level isolation, out io.Writer) func() {
	return node.Background(t, out, "env", s.words(t, n, "consume", topic, group, string(level))...)
}

func (s script) transact(t *testing.T, n *node.Node, topic, id string, plan []transaction) {
	var lines []string
	for _, tx := range plan {
		lines = append(append(lines, tx.lines...), tx.outcome())
	}
	node.Run(t, "env", s.words(t, n, "transact", topic, linesFile(t, lines), id)...)
}

func linesFile(t *testing.T, lines []string) string {
	return tempFile(t, strings.Join(lines, "\n")+"\n")
}

// background runs work until stop is called or the test ends.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}
