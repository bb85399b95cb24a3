package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

func TestKafkasToolsDescribeACluster(t *testing.T) {
	t.Parallel()
	c := node.StartCluster(t)
	// Any node must answer.
	n := c.Member(c.Controller().ID%3 + 1).Node
	tool := func(class string, args ...string) string {
		t.Helper()
		return unpadded(kafkaTool(t, n, class, args...))
	}
	newFeed(t, n, franzApp{}).produce(n)
	c.AwaitSettled()

	described := tool("TopicCommand", "--describe", "--topic", "orders")
	mustContain(t, described, "PartitionCount: 4 ReplicationFactor: 3", "min.insync.replicas=2")
	mustCount(t, described, 4, `Partition: \d Leader: [123] Replicas: \d,\d,\d Isr: \d`)

	status := tool("MetadataQuorumCommand", "describe", "--status")
	mustCount(t, status, 1, `LeaderId: [123]\n`)
	mustCount(t, status, 3, `"id": [123]`)
	mustContain(t, status, "CurrentObservers: []")
	replication := tool("MetadataQuorumCommand", "describe", "--replication")
	mustCount(t, replication, 1, ` Leader\n`)
	mustCount(t, replication, 2, ` Follower\n`)

	features := tool("FeatureCommand", "describe")
	mustCount(t, features, 1, `Feature: millrace\.\S+ SupportedMinVersion: 1 SupportedMaxVersion: 2 FinalizedVersionLevel: 2 `)
	mustCount(t, features, 1, `Feature: transaction\.version SupportedMinVersion: \d SupportedMaxVersion: 2 FinalizedVersionLevel: 2 `)
	mustListReplicas(t, c, tool("LogDirsCommand", "--describe", "--topic-list", "orders"))
	c.Stop()
}

func mustListReplicas(t *testing.T, c *node.Cluster, printed string) {
	t.Helper()
	type replica struct{ Size int64 }
	var listing struct {
		Brokers []struct {
			Broker  int32
			LogDirs []struct {
				LogDir     string
				Partitions []replica
			}
		}
	}
	check(t, json.Unmarshal([]byte(printed[max(0, strings.Index(printed, "{")):]), &listing))
	if len(listing.Brokers) != len(c.Members) {
		t.Fatalf("not every broker is in:\n%s", printed)
	}
	for _, b := range listing.Brokers {
		if len(b.LogDirs) != 1 || b.LogDirs[0].LogDir != c.Member(b.Broker).Config.DataDir ||
			len(b.LogDirs[0].Partitions) != feedPartitions || slices.Contains(b.LogDirs[0].Partitions, replica{Size: 0}) {
			t.Errorf("broker %d has %+v", b.Broker, b.LogDirs)
		}
	}
}

func TestKafkasToolsMoveReplicasAndLeaders(t *testing.T) {
	t.Parallel()
	c := node.StartCluster(t, "--set", "auto.leader.rebalance.enable=false")
	n := c.Member(c.Controller().ID%3 + 1).Node
	reassign := func(args ...string) string {
		t.Helper()
		return kafkaTool(t, n, "reassign.ReassignPartitionsCommand", args...)
	}
	kafkaTool(t, n, "TopicCommand", "--create", "--topic", "orders", "--replica-assignment", "1:2")
	stored := fillOrders(t, n, 20<<20)

	// At this rate the move would take half an hour.
	plan := tempFile(t, `{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [3, 1]}]}`)
	mustContain(t, reassign("--execute", "--reassignment-json-file", plan, "--throttle", "10000"),
		"throttle limit was set to 10000 B/s", "Successfully started partition reassignment for orders-0")
	mustContain(t, reassign("--list"), "orders-0: replicas: 3,1,2. adding: 3. removing: 2.")
	reassign("--execute", "--additional", "--reassignment-json-file", plan, "--throttle", "100000000")
	awaitPartition(c, "orders", 1, 3, 1)
	mustContain(t, reassign("--verify", "--reassignment-json-file", plan),
		"Reassignment of partition orders-0 is completed.", "Clearing broker-level throttles on brokers 1,2,3", "Clearing topic-level throttles on topic orders")

	elect := []string{"--election-type", "preferred", "--topic", "orders", "--partition", "0"}
	mustContain(t, kafkaTool(t, n, "LeaderElectionCommand", elect...), "Successfully completed leader election (PREFERRED) for partitions orders-0")
	awaitPartition(c, "orders", 3, 3, 1)
	mustMatch(t, newAdmin(t, n).entries("orders"), stored)
	c.Stop()
}

func fillOrders(t *testing.T, n *node.Node, size int) (stored []entry) {
	const recordSize = 100 << 10
	producer := n.Client(kgo.DefaultProduceTopic("orders"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer producer.Close()
	var records []*kgo.Record
	for i := range size / recordSize {
		records = append(records, kgo.KeyStringRecord(fmt.Sprint(i), strings.Repeat("x", recordSize)))
	}
	check(t, producer.ProduceSync(node.Context(t), records...).FirstErr())
	for _, r := range records {
		stored = append(stored, entryOf(r))
	}
	return stored
}

func awaitPartition(c *node.Cluster, topic string, leader int32, replicas ...int32) {
	c.Eventually("a partition to move", func(context.Context) error {
		if p := c.Partitions(topic)[0]; p.Leader != leader || !slices.Equal(p.Replicas, replicas) {
			return fmt.Errorf("node %d leads %v", p.Leader, p.Replicas)
		}
		return nil
	})
}

func mustCount(t *testing.T, output string, want int, pattern string) {
	t.Helper()
	if got := len(regexp.MustCompile(pattern).FindAllString(output, -1)); got != want {
		t.Errorf("%q matches %d times, not %d, in:\n%s", pattern, got, want, output)
	}
}
