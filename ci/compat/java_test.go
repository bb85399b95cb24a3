package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/ci/node"
)

// java runs a class, or a source file, with Apache Kafka's jars.
func java(t *testing.T, main string, args ...string) string {
	t.Helper()
	return node.Run(t, "java", slices.Concat(node.JavaOptions(node.KafkaJars(t)), []string{main}, args)...)
}

// javaFlushingFirst is java for a program that commits transactions without a flush, and so
// could overtake its own records.
func javaFlushingFirst(t *testing.T, main string, args ...string) string {
	t.Helper()
	patch := t.TempDir()
	java(t, node.Root+"/examples/connect/FlushFirst.java", patch)
	return node.Run(t, "java", slices.Concat(node.JavaOptions(patch+":"+node.KafkaJars(t)), []string{main}, args)...)
}

// kafkaTool runs one of the classes behind Kafka's shell commands.
func kafkaTool(t *testing.T, n *node.Node, class string, args ...string) string {
	t.Helper()
	return java(t, "org.apache.kafka.tools."+class, append([]string{"--bootstrap-server", n.Addr}, args...)...)
}

type javaClient struct{}

func (javaClient) String() string { return "java" }

func (javaClient) write(t *testing.T, n *node.Node, shipments []shipment) {
	var plan strings.Builder
	for _, s := range shipments {
		fmt.Fprintf(&plan, "%s\t%d\t%s\t%s\t%s\n", s.topic, s.index, s.codec, s.records[0].headers, s.file(t))
	}
	java(t, "testdata/Client.java", "write", n.Addr, tempFile(t, plan.String()))
}

func (javaClient) read(t *testing.T, n *node.Node, topics []string) logs {
	got := logs{}
	got.addPrinted(t, java(t, "testdata/Client.java", "read", n.Addr, strings.Join(topics, ",")))
	return got
}
