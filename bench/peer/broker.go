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

	// RemoteAddr leads to the listener at remote. Both are set by Expose.
	RemoteAddr, remote string

	// ID and cluster are set by NewCluster.
	ID      int32
	cluster Cluster
	// Other nodes reach the listener at peer by way of peerAdvertised. Only Kafka has a controller port.
	peer, peerAdvertised, controller string

	program Program
	cgroup  *machine.Cgroup
	child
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

// Expose gives a Millrace that has never started a listener for clients at another site. It
// advertises the address that via returns, given its own.
func (b *Broker) Expose(via func(target string) (string, error)) (err error) {
	if b.remote, err = freeAddr(); err == nil {
		b.RemoteAddr, err = via(b.remote)
	}
	return err
}

// Data is the directory that the broker owns.
func (b *Broker) Data() string { return filepath.Join(b.Dir, "data") }

// Logs is the directory of the partitions.
func (b *Broker) Logs() string { return filepath.Join(b.Data(), "logs") }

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
	return b.launch("the broker", b.program.command(b), b.Dir, b.cgroup)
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
