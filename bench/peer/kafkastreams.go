package peer

import (
	"context"
	_ "embed" // For Counter.java.
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed Counter.java
var counterSource []byte

// KafkaStreamsJVMFlags choose the collector that needs the least memory and give it half the heap for new
// objects, hand freed native memory back, and keep idle compiler threads alive,
// so that their time can be told from the rest.
var KafkaStreamsJVMFlags = []string{
	"-XX:+UseSerialGC", "-XX:NewRatio=1",
	"-XX:+UnlockExperimentalVMOptions", "-XX:TrimNativeHeapInterval=1000", "-XX:-UseDynamicNumberOfCompilerThreads",
}

// KafkaStreams is Counter.java. Each job gets a new instance of Kafka Streams in the same JVM, which so stays warm.
type KafkaStreams struct {
	child
	orders, answers *os.File
}

// StartKafkaStreams compiles the program in dir, which it makes, and starts it with so many bytes of heap.
// On an error, nothing runs.
func StartKafkaStreams(ctx context.Context, classPath, dir string, heap int64) (*KafkaStreams, error) {
	source := filepath.Join(dir, "Counter.java")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(source, counterSource, 0o600)); err != nil {
		return nil, err
	}
	if output, err := exec.CommandContext(ctx, "javac", "-cp", classPath, source).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling against the class path %q, which must hold Kafka Streams: %w: %.500s", classPath, err, output)
	}
	cmd := exec.Command("java", slices.Concat(KafkaStreamsJVMFlags, []string{
		fmt.Sprint("-Xms", heap), fmt.Sprint("-Xmx", heap), "-Djava.io.tmpdir=" + dir,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath + ":" + dir, "Counter",
	})...)
	ordered, orders, ordersErr := os.Pipe()
	answers, answering, answersErr := os.Pipe()
	k, err := &KafkaStreams{orders: orders, answers: answers}, errors.Join(ordersErr, answersErr)
	if cmd.ExtraFiles = []*os.File{ordered, answering}; err == nil {
		_, err = k.launch("Kafka Streams", cmd, dir, nil)
	}
	if err := errors.Join(err, ordered.Close(), answering.Close()); err != nil {
		k.Close()
		return nil, err
	}
	if err := k.awaitIdle(ctx); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Begin thaws the JVM and gives it the job.
func (k *KafkaStreams) Begin(j Job) error {
	if err := errors.Join(k.Exited(), k.Thaw(), k.Process().ResetPeak()); err != nil {
		return err
	}
	_, err := fmt.Fprintln(k.orders, strings.Join(j.args(), "\t"))
	return err
}

// End closes the instance, and freezes the JVM so that it takes nothing from the next counter.
func (k *KafkaStreams) End(ctx context.Context) error {
	_, _ = fmt.Fprintln(k.orders) // If it has ended, there will be no answer either.
	if err := k.awaitIdle(ctx); err != nil {
		return err
	}
	return k.Freeze()
}

func (k *KafkaStreams) awaitIdle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = k.answers.SetReadDeadline(time.Now()) })()
	if _, err := k.answers.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("waiting for Kafka Streams to be idle: %w: %s", err, k.LastWords())
	}
	return nil
}

// Close kills the JVM.
func (k *KafkaStreams) Close() {
	k.Kill()
	_, _ = k.orders.Close(), k.answers.Close() // Nobody is at their other ends.
}
