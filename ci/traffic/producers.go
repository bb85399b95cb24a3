package traffic

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// A Client is an implementation of Kafka's producer. Each runs on its default
// settings, and is told the partition of every record.
type Client string

// The clients. Librdkafka comes inside confluent-kafka for Python.
const (
	FranzGo    Client = "franz-go"
	Java       Client = "java"
	Librdkafka Client = "librdkafka"
)

const scripts = node.Root + "/ci/traffic/testdata/"

var chosen = flag.String("clients", "franz-go,java,librdkafka", "the producers to run")

// Chosen lists the clients that the -clients flag names.
func Chosen() (clients []Client) {
	for name := range strings.SplitSeq(*chosen, ",") {
		clients = append(clients, Client(name))
	}
	return clients
}

// A producer answers each record through its writer's acknowledged or failed. It ends with the test.
type producer interface {
	send(p place, sequence int32, value []byte)
}

func (w *writer) connect() producer {
	switch w.client {
	case FranzGo:
		return w.connectFranz()
	case Java:
		args := []string{scripts + "Writer.java", w.cluster.Seeds(), w.cluster.Login.JavaProperties(w.t)}
		return w.spawn("java", slices.Concat(node.JavaOptions(node.KafkaJars(w.t)), args)...)
	case Librdkafka:
		python := strings.TrimSpace(node.Run(w.t, node.Root+"/ci/compat/install.sh")) + "/venv/bin/python"
		return w.spawn(python, "-B", "-E", scripts+"writer.py", w.cluster.Seeds(), fmt.Sprint(w.cfg.Idempotent))
	}
	w.t.Fatalf("%q is none of %s, %s and %s", w.client, FranzGo, Java, Librdkafka)
	return nil
}

type franzProducer struct {
	writer *writer
	client *kgo.Client
}

func (w *writer) connectFranz() producer {
	client := w.cluster.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerOnDataLossDetected(func(topic string, index int32) {
			w.failed(fmt.Errorf("the leader of %v has forgotten this producer's records", place{topic, index}))
		}))
	w.t.Cleanup(client.Close)
	return franzProducer{w, client}
}

func (f franzProducer) send(p place, sequence int32, value []byte) {
	f.client.Produce(context.Background(), &kgo.Record{Topic: p.topic, Partition: p.index, Value: value}, func(r *kgo.Record, err error) {
		if err != nil {
			f.writer.failed(fmt.Errorf("record %d of %v: %w", sequence, p, err))
			return
		}
		f.writer.acknowledged(p, sequence, r.Offset)
	})
}

// A script is a producer in testdata. It reads lines of "TOPIC PARTITION SEQUENCE VALUE",
// and prints "TOPIC PARTITION SEQUENCE OFFSET" for each, or an error in place of the offset.
type script struct {
	writer *writer
	input  io.Writer
}

func (w *writer) spawn(program string, args ...string) producer {
	var stderr node.Output
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	node.Check(w.t, errors.Join(inputErr, outputErr, cmd.Start()))
	s, exited := script{w, input}, make(chan struct{})
	go func() {
		defer close(exited)
		s.listen(output)
		w.failed(errors.Join(errors.New("it exited"), cmd.Wait()))
	}()
	w.t.Cleanup(func() {
		<-exited
		node.KeepIfFailed(w.t, string(w.client), stderr.String())
	})
	return s
}

func (s script) send(p place, sequence int32, value []byte) {
	fmt.Fprintf(s.input, "%s %d %d %s\n", p.topic, p.index, sequence, value) // It fails only once the script has exited.
}

func (s script) listen(output io.Reader) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var p place
		var sequence int32
		var offset int64
		if _, err := fmt.Sscan(lines.Text(), &p.topic, &p.index, &sequence, &offset); err != nil {
			s.writer.failed(errors.New(lines.Text()))
			continue
		}
		s.writer.acknowledged(p, sequence, offset)
	}
}
