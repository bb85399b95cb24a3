package verifiable

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"millrace/bench/machine"
)

// The records take their keys in turn, so each partition gets one every few milliseconds.
const (
	recordsPerSecond = 500
	keys             = 12
)

const patience = time.Minute

// Config says where to write.
type Config struct {
	ClassPath  string
	Dir        string // For a file of properties.
	Brokers    []string
	Topic      string
	Partitions int      // Of the topic, which must exist. The keys reach up to three.
	Properties []string // Each as name=value, in place of the client's default.
}

// A Producer is the running tool.
type Producer struct {
	Config
	*history
	cmd   *exec.Cmd
	ended chan struct{}
}

// Start starts a producer, which the caller must Close.
func Start(cfg Config) (*Producer, error) {
	// The tool turns retries off, and the client's own default is this.
	properties := append([]string{"retries=2147483647"}, cfg.Properties...)
	path := filepath.Join(cfg.Dir, "producer.properties")
	if err := os.WriteFile(path, []byte(strings.Join(properties, "\n")), 0o600); err != nil {
		return nil, err
	}
	p := &Producer{Config: cfg, history: newHistory(cfg.Partitions), ended: make(chan struct{})}
	p.cmd = exec.Command("java", "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", cfg.ClassPath,
		"org.apache.kafka.tools.VerifiableProducer", "--bootstrap-server", strings.Join(cfg.Brokers, ","), "--topic", cfg.Topic,
		"--throughput", fmt.Sprint(recordsPerSecond), "--repeating-keys", fmt.Sprint(keys), "--command-config", path)
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.cmd.Stderr = p.cmd.Stdout
	var unlimited *machine.Cgroup
	if _, err := unlimited.Start(p.cmd); err != nil {
		return nil, err
	}
	go p.follow(output)
	return p, nil
}

func (p *Producer) follow(output io.Reader) {
	defer close(p.ended)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		p.note(lines.Bytes())
	}
	_ = p.cmd.Wait() // It always ends by a signal.
}

func (p *Producer) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// AwaitWrites waits until every partition has acknowledged a record from now on.
func (p *Producer) AwaitWrites(ctx context.Context) error {
	now := time.Now()
	err := machine.Await(ctx, "the Java producer's writes", 20*time.Millisecond, patience, func() bool {
		return p.wroteSince(now) || !p.running()
	})
	if !p.running() {
		return fmt.Errorf("the Java producer ended: %s", p.lastWords)
	}
	return err
}

// Finish stops the producer once all that it sent is answered. It fails if any record did.
func (p *Producer) Finish(ctx context.Context) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	err := machine.Await(ctx, "the Java producer to finish", 20*time.Millisecond, patience, func() bool { return !p.running() })
	p.Close()
	return errors.Join(err, p.failure)
}

// Close ends the process, and waits for it.
func (p *Producer) Close() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.ended
}
