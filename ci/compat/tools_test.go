package compat

import (
	"testing"

	"millrace/ci/node"
)

func TestKafkasToolsManageATopic(t *testing.T) {
	t.Parallel()
	n := node.Start(t, node.Config{DataDir: t.TempDir()})
	tool := func(class string, args ...string) string {
		t.Helper()
		return kafkaTool(t, n, class, args...)
	}

	mustContain(t, tool("TopicCommand", "--create", "--topic", "orders", "--config", "retention.ms=86400000"), "Created topic orders.")
	mustContain(t, tool("ProducerPerformance", "--topic", "orders", "--num-records", "5000", "--record-size", "100", "--throughput", "-1"),
		"5000 records sent")
	tool("TopicCommand", "--alter", "--topic", "orders", "--partitions", "2")

	tool("ConfigCommand", "--alter", "--topic", "orders", "--add-config", "max.message.bytes=2000000", "--delete-config", "retention.ms")
	mustContain(t, tool("ConfigCommand", "--describe", "--all", "--topic", "orders"),
		"DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000000", " retention.ms=604800000 ")
	mustContain(t, tool("TopicCommand", "--describe", "--topic", "orders"),
		"PartitionCount: 2", "max.message.bytes=2000000", "Partition: 1\tLeader: 1\tReplicas: 1\tIsr: 1")

	cut := tempFile(t, `{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "offset": 1234}]}`)
	mustContain(t, tool("DeleteRecordsCommand", "--offset-json-file", cut), "low_watermark: 1234")
	mustContain(t, tool("GetOffsetShell", "--topic", "orders", "--time", "earliest"), "orders:0:1234\n", "orders:1:0\n")
	mustContain(t, tool("GetOffsetShell", "--topic", "orders", "--time", "latest"), "orders:0:5000\n", "orders:1:0\n")

	tool("TopicCommand", "--delete", "--topic", "orders")
	mustContain(t, kcat(t, n, "-L"), " 0 topics:")
	n.Stop()
}
