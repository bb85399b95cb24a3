package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"millrace/bench/machine"
)

const patience = 2 * time.Minute

// A Program is a kind of broker. It keeps each partition in a directory whose name
// starts with the topic's, in Broker.Logs.
type Program interface {
	// format prepares the empty Dir of b.
	format(ctx context.Context, b *Broker) error
	// command serves b.
	command(b *Broker) *exec.Cmd
	// enforce turns on the ACLs of a secure broker that has just started.
	enforce(ctx context.Context, c *Client) error
}

// A Broker is a program's data and address, and its process while it runs.
type Broker struct {
	Addr string
	Dir  string

	// SecureAddr and clientTLS are set by Secure.
	SecureAddr string
	clientTLS  *tls.Config
	tenants    int

	// ID and cluster are set by NewCluster.
	ID      int32
	cluster Cluster
	// Other nodes reach the listener at peer by way of peerAdvertised. Only Kafka has a controller port.
	peer, peerAdvertised, controller string

	program Program
	cgroup  *machine.Cgroup
	cmd     *exec.Cmd
	exited  chan struct{}
}

// New gives a broker addresses and an empty directory. It starts nothing.
func New(program Program, dir string, cgroup *machine.Cgroup) (*Broker, error) {
	b := &Broker{Dir: dir, program: program, cgroup: cgroup}
	for _, addr := range []*string{&b.Addr, &b.peer, &b.controller} {
		var err error
		if *addr, err = freeAddr(); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// Data is the directory that the broker owns.
func (b *Broker) Data() string { return filepath.Join(b.Dir, "data") }

// Logs is the directory of the partitions.
func (b *Broker) Logs() string { return filepath.Join(b.Data(), "logs") }

func (b *Broker) outputPath() string { return filepath.Join(b.Dir, "output") }

// Process is the running broker.
func (b *Broker) Process() machine.Process { return machine.Process(b.cmd.Process.Pid) }

// FirstStart formats the directory and starts the broker. It returns the time that
// both took, until the broker answered.
func (b *Broker) FirstStart(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	if err := b.program.format(ctx, b); err != nil {
		return 0, err
	}
	formatting := time.Since(began)
	starting, err := b.start(ctx, func(c *Client) error { return c.listsBroker(ctx) })
	if err == nil && b.secure() {
		err = b.With(func(c *Client) error { return b.program.enforce(ctx, c) })
	}
	return formatting + starting, err
}

// Restart starts a broker that has stopped. It returns the time until every
// partition of an existing topic was served.
func (b *Broker) Restart(ctx context.Context, topic string) (time.Duration, error) {
	return b.start(ctx, func(c *Client) error {
		_, err := c.Ends(ctx, topic)
		return err
	})
}

func (b *Broker) start(ctx context.Context, ready func(*Client) error) (time.Duration, error) {
	began, err := b.spawn()
	if err != nil {
		return 0, err
	}
	var took time.Duration
	var unready error
	err = machine.Await(ctx, "the broker to start", 2*time.Millisecond, patience, func() bool {
		unready = b.probe(ready)
		took = time.Since(began)
		return unready == nil || b.Exited() != nil
	})
	return took, errors.Join(err, b.Exited(), unready)
}

func (b *Broker) spawn() (time.Time, error) {
	output, err := os.Create(b.outputPath())
	if err != nil {
		return time.Time{}, err
	}
	cmd := b.program.command(b)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MILLRACE_") })
	began, err := b.cgroup.Start(cmd)
	if err == nil {
		exited := make(chan struct{})
		b.cmd, b.exited = cmd, exited
		go func() {
			_ = cmd.Wait() // ProcessState keeps the outcome.
			close(exited)
		}()
	}
	return began, errors.Join(err, output.Close())
}

// probe tries the port first, since a client would back off from a closed one.
func (b *Broker) probe(ready func(*Client) error) error {
	conn, err := net.Dial("tcp", b.Addr)
	if err != nil {
		return err
	}
	conn.Close()
	return b.With(ready)
}

// Exited is nil while the process runs. Then it says how it ended, with its last words.
func (b *Broker) Exited() error {
	const lastBytes = 1000
	select {
	case <-b.exited:
		output, _ := os.ReadFile(b.outputPath())
		return fmt.Errorf("the broker ended (%v): %s", b.cmd.ProcessState, output[max(0, len(output)-lastBytes):])
	default:
		return nil
	}
}

// Stop shuts the broker down cleanly.
func (b *Broker) Stop(ctx context.Context) error {
	_ = b.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	if err := machine.Await(ctx, "the broker to stop", 5*time.Millisecond, patience, func() bool { return b.Exited() != nil }); err != nil {
		return err
	}
	// The JVM reports the signal in its status even after a clean stop.
	if code := b.cmd.ProcessState.ExitCode(); code != 0 && code != 128+int(syscall.SIGTERM) {
		return b.Exited()
	}
	return nil
}

// Freeze takes the process off the processors, with its memory intact, until Thaw.
func (b *Broker) Freeze() error { return b.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (b *Broker) Thaw() error { return b.cmd.Process.Signal(syscall.SIGCONT) }

// Kill ends the process, if there is one, and waits for it.
func (b *Broker) Kill() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill() // It may have ended already.
		<-b.exited
	}
}

// DeleteTopics deletes every topic but these and the internal ones, and waits until their files
// are gone from every node.
func (b *Broker) DeleteTopics(ctx context.Context, except ...string) error {
	var topics []string
	err := b.With(func(c *Client) (err error) {
		topics, err = c.deleteTopics(ctx, except)
		return err
	})
	if err != nil {
		return fmt.Errorf("deleting topics: %w", err)
	}
	holds := func(node *Broker) bool {
		return node.Exited() == nil && slices.ContainsFunc(topics, func(topic string) bool { return len(node.PartitionDirs(topic)) > 0 })
	}
	return machine.Await(ctx, "the deleted topics' files to go", 20*time.Millisecond, patience, func() bool {
		return !holds(b) && !slices.ContainsFunc(b.cluster, holds)
	})
}

// PartitionDirs lists the directories of a topic.
func (b *Broker) PartitionDirs(topic string) []string {
	entries, _ := os.ReadDir(b.Logs()) // It may not exist before the first record.
	var dirs []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), topic+"-") {
			dirs = append(dirs, filepath.Join(b.Logs(), entry.Name()))
		}
	}
	return dirs
}
