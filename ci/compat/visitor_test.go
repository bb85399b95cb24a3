package compat

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// A visitor is a client that comes with the node's Login. Unlike an app, it may be turned
// away, and returns the error that its user would see. Records are lines of a key, a tab and a value.
type visitor interface {
	// send makes small batches, so that several are in flight, and returns once all are acknowledged.
	send(t *testing.T, n *node.Node, topic string, lines iter.Seq[string]) error
	// receive reads so many records in a group, commits them and leaves.
	receive(t *testing.T, n *node.Node, group, topic string, count int) ([]string, error)
}

const (
	smallBatchBytes   = 512
	smallBatchRecords = 16
)

// numbered is the line with a given place in a sequence.
func numbered(i int) string { return fmt.Sprintf("ключ\t%d", i) }

func numberedLines(count int) (lines []string) {
	for i := range count {
		lines = append(lines, numbered(i))
	}
	return lines
}

func splitLines(printed string) []string {
	return strings.FieldsFunc(printed, func(r rune) bool { return r == '\n' })
}

// pipeLines is a named pipe that gives its first reader the lines as they come.
func pipeLines(t *testing.T, lines iter.Seq[string]) (path string) {
	path = filepath.Join(t.TempDir(), "lines")
	check(t, syscall.Mkfifo(path, 0o600))
	go func() {
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			writeLines(pipe, lines)
		}
	}()
	return path
}

// writeLines stops early if the reader has gone, whose own error says why.
func writeLines(w io.WriteCloser, lines iter.Seq[string]) {
	for line := range lines {
		if _, err := fmt.Fprintln(w, line); err != nil {
			break
		}
	}
	_ = w.Close()
}

type franzVisitor struct{ protocol protocol }

func (franzVisitor) send(t *testing.T, n *node.Node, topic string, lines iter.Seq[string]) error {
	producer := n.Client(kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(smallBatchBytes))
	defer producer.Close()
	ctx, answers := node.Context(t), kgo.AbortingFirstErrPromise(producer)
	// A producer would retry a refused login until its context ends.
	if err := producer.Ping(ctx); err != nil {
		return err
	}
	for line := range lines {
		key, value, _ := strings.Cut(line, "\t")
		producer.Produce(ctx, kgo.KeyStringRecord(key, value), answers.Promise())
	}
	return answers.Err()
}

func (v franzVisitor) receive(t *testing.T, n *node.Node, group, topic string, count int) (lines []string, err error) {
	opts := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)}
	if v.protocol == consumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	consumer, ctx := n.Client(opts...), node.Context(t)
	defer consumer.Close()
	for len(lines) < count {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			lines = append(lines, string(r.Key)+"\t"+string(r.Value))
		}
	}
	return lines, consumer.CommitUncommittedOffsets(ctx)
}

type javaVisitor struct {
	jvm        *jvm
	properties []string
}

func (v javaVisitor) visit(t *testing.T, n *node.Node, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	properties := n.Login.JavaProperties(t, slices.Concat(v.properties,
		[]string{"bootstrap.servers=" + n.Addr, "linger.ms=0", fmt.Sprint("batch.size=", smallBatchBytes)})...)
	return v.jvm.run(t, "Visitor", append([]string{properties}, args...)...)
}

func (v javaVisitor) send(t *testing.T, n *node.Node, topic string, lines iter.Seq[string]) error {
	_, _, err := v.visit(t, n, "send", topic, pipeLines(t, lines))
	return err
}

func (v javaVisitor) receive(t *testing.T, n *node.Node, group, topic string, count int) ([]string, error) {
	printed, _, err := v.visit(t, n, "receive", topic, group, fmt.Sprint(count))
	return splitLines(printed), err
}

type kcatVisitor struct{ options []string }

func (v kcatVisitor) send(t *testing.T, n *node.Node, topic string, lines iter.Seq[string]) error {
	cmd := v.command(node.Context(t), t, n, "-P", "-t", topic, "-K", "\t", "-X", "linger.ms=0", "-X", fmt.Sprint("batch.num.messages=", smallBatchRecords))
	input, err := cmd.StdinPipe()
	check(t, err)
	go writeLines(input, lines)
	_, err = outputOf(cmd)
	return err
}

func (v kcatVisitor) receive(t *testing.T, n *node.Node, group, topic string, count int) ([]string, error) {
	printed, err := outputOf(v.command(node.Context(t), t, n, "-G", group, "-X", "auto.offset.reset=earliest", "-c", fmt.Sprint(count), "-f", "%k\t%s\n", topic))
	return splitLines(printed), err
}

func (v kcatVisitor) command(ctx context.Context, t *testing.T, n *node.Node, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "kcat", slices.Concat([]string{"-F", n.Login.RdkafkaProperties(t), "-b", n.Addr}, v.options, args)...)
}

// outputOf runs a program. If that fails, the error holds its complaints.
func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%.4000s", err, &stderr)
	}
	return string(stdout), err
}
