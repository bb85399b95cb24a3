package compat

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// A toolbox runs Kafka's tools against three nodes with the topic "orders", of one partition.
type toolbox struct {
	admin
	cluster *node.Cluster
}

func newToolbox(t *testing.T) toolbox {
	needFull(t)
	t.Parallel()
	c := node.StartCluster(t)
	n := c.Member(c.Controller().ID%3 + 1).Node
	n.CreateTopic("orders", 1)
	return toolbox{newAdmin(t, n), c}
}

func (b toolbox) run(class string, args ...string) string {
	b.t.Helper()
	return unpadded(kafkaTool(b.t, b.node, class, args...))
}

// begin leaves a transaction open with one record.
func (b toolbox) begin(id, value string) *kgo.Client {
	producer := b.node.Client(kgo.TransactionalID(id), kgo.TransactionTimeout(5*node.Patience), kgo.DefaultProduceTopic("orders"))
	b.t.Cleanup(producer.Close)
	check(b.t, producer.BeginTransaction())
	check(b.t, producer.ProduceSync(node.Context(b.t), kgo.StringRecord(value)).FirstErr())
	return producer
}

func (b toolbox) console(level string, count int) string {
	return b.run("consumer.ConsoleConsumer", "--topic", "orders", "--from-beginning", "--isolation-level", level, "--max-messages", fmt.Sprint(count))
}

func TestKafkasConsoleWritesAndReads(t *testing.T) {
	b := newToolbox(t)
	check(t, b.begin("a", "aborted").EndTransaction(node.Context(t), kgo.TryAbort))
	check(t, b.begin("b", "committed").EndTransaction(node.Context(t), kgo.TryCommit))
	cmd := exec.CommandContext(node.Context(t), "java", append(node.JavaOptions(node.KafkaJars(t)),
		"org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", b.node.Addr, "--topic", "orders")...)
	cmd.Stdin = strings.NewReader("typed\n")
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}

	for level, want := range map[string]string{"read_uncommitted": "aborted\ncommitted\ntyped\n", "read_committed": "committed\ntyped\n"} {
		if got := b.console(level, strings.Count(want, "\n")); got != want {
			t.Errorf("%s gives %q, want %q", level, got, want)
		}
	}
	b.cluster.Stop()
}

func TestKafkasToolsMeasurePerformance(t *testing.T) {
	b := newToolbox(t)
	produce := []string{"--topic", "orders", "--num-records", "5000", "--record-size", "100"}
	mustContain(t, b.run("ProducerPerformance", append(produce, "--throughput", "-1")...), "5000 records sent")
	inTransactions := slices.Concat(produce, []string{"--bootstrap-server", b.node.Addr, "--throughput", "2500", "--transactional-id", "bench", "--transaction-duration-ms", "50"})
	mustContain(t, javaFlushingFirst(t, "org.apache.kafka.tools.ProducerPerformance", inTransactions...), "5000 records sent")
	if markers := b.size("orders") - 10000; markers < 1 {
		t.Errorf("the topic has %d markers", markers)
	}

	settings := tempFile(t, "isolation.level=read_committed\n")
	consumed := b.run("ConsumerPerformance", "--topic", "orders", "--num-records", "10000", "--command-config", settings, "--timeout", "60000")
	mustCount(t, consumed, 1, `, 0\.9537, [\d.]+, 10000, `) // Megabytes, their rate, and records.
	mustContain(t, b.run("EndToEndLatency", "--topic", "orders", "--num-records", "200", "--producer-acks", "all", "--record-size", "100"),
		"Avg latency: ", "Percentiles: 50th = ")
	b.cluster.Stop()
}

func TestTransactionsCommandShowsAndEndsTransactions(t *testing.T) {
	b := newToolbox(t)
	command := func(args ...string) string {
		t.Helper()
		return b.run("TransactionsCommand", args...)
	}
	orders := []string{"--topic", "orders", "--partition", "0"}
	id, epoch, err := b.begin("first", "aborted by its offset").ProducerID(node.Context(t))
	check(t, err)
	b.begin("second", "aborted by its id")
	check(t, b.begin("third", "committed").EndTransaction(node.Context(t), kgo.TryCommit))
	coordinator := b.cluster.TransactionCoordinator("first").ID

	mustContain(t, command("list"), fmt.Sprintf("\nfirst %d %d Ongoing\n", coordinator, id), "\nsecond ", "\nthird ")
	mustCount(t, command("describe", "--transactional-id", "first"), 1, fmt.Sprintf(`\n%d first %d %d Ongoing 600000 \d+ \d+ orders-0\n`, coordinator, id, epoch))
	producers := command(append([]string{"describe-producers"}, orders...)...)
	mustCount(t, producers, 1, fmt.Sprintf(`\n%d %d -?\d+ 0 \d+ 0\n`, id, epoch))
	mustCount(t, producers, 1, ` None\n`)
	// However old, a transaction that its coordinator knows does not hang.
	if hanging := command(append([]string{"find-hanging", "--max-transaction-timeout", "0"}, orders...)...); strings.Count(hanging, "\n") != 1 {
		t.Errorf("more than a heading:\n%s", hanging)
	}

	command(slices.Concat([]string{"abort", "--start-offset", "0"}, orders)...)
	b.awaitStableEnd(1)
	command("forceTerminateTransaction", "--transactionalId", "second")
	if got := b.console("read_committed", 1); got != "committed\n" {
		t.Errorf("read %q", got)
	}
	b.cluster.Stop()
}

func (b toolbox) awaitStableEnd(want int64) {
	node.Await(b.t, fmt.Sprint("a last stable offset of ", want), func() bool {
		ends, err := kadm.NewClient(b.client).ListCommittedOffsets(node.Context(b.t), "orders")
		check(b.t, err)
		return ends["orders"][0].Offset == want
	})
}
