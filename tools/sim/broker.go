package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"millrace/broker"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio/simio"
)

const kafkaPort, peerPort, saslPort = 9092, 9093, 9094

// A Broker is one machine, and the broker that is started on it. Its exported
// fields take effect at the next start.
type Broker struct {
	*simio.Machine
	ID       int32
	Shards   int
	Dirs     []string
	Settings Settings
	Peers    broker.Peers
	Formats  metadata.Formats
	// Superuser is broker.Config's.
	Superuser struct{ Name, Password string }

	cluster *Cluster
	base    broker.Config
	sys     *simio.Process // Nil while the test knows the broker to be down.
	node    *broker.Node
	image   *metadata.Image // The last that it published, in this run or an earlier one.
	apart   bool            // The test has paused it, or cut it off.
	rotten  bool            // The test has damaged a record in its files.
}

func (c *Cluster) newBroker(id int32, cfg Config) *Broker {
	b := &Broker{
		Machine:  c.NewMachine(netip.AddrFrom4([4]byte{10, 0, 0, byte(id)})),
		ID:       id,
		Shards:   cmp.Or(cfg.Shards, 2),
		Settings: Settings{"journal.bytes": "128KiB", "disk.reserve.bytes": "64KiB"},
		cluster:  c,
	}
	maps.Copy(b.Settings, cfg.Settings)
	for i := range cmp.Or(cfg.Dirs, 1) {
		b.Dirs = append(b.Dirs, fmt.Sprintf("/disk%d/data", i+1))
	}
	b.base = broker.Config{
		Listeners: []broker.Listener{{Addr: netip.AddrPortFrom(b.Addr(), kafkaPort)}},
		Memory:    cmp.Or(cfg.Memory, 64<<20),
		MaxFiles:  cmp.Or(cfg.MaxFiles, 4096),
		Logger:    c.logger.With("node", id),
	}
	if cfg.SASL {
		b.base.Listeners = append(b.base.Listeners, broker.Listener{Addr: netip.AddrPortFrom(b.Addr(), saslPort), SASL: true})
	}
	return b
}

func (b *Broker) String() string { return fmt.Sprint("node ", b.ID) }

// Start starts the broker and waits until clients can produce.
func (b *Broker) Start() {
	b.cluster.t.Helper()
	if err := b.TryStart(); err != nil {
		b.cluster.failf("the broker refused to start: %v", err)
	}
}

// TryStart is Start for a broker that may refuse.
func (b *Broker) TryStart() error {
	b.cluster.t.Helper()
	if err := b.Launch(); err != nil {
		return err
	}
	return b.AwaitStart()
}

func (b *Broker) config() broker.Config {
	cfg := b.base
	cfg.Superuser = b.Superuser
	cfg.NodeID, cfg.Peers, cfg.Formats, cfg.Now = b.ID, b.Peers, b.Formats, b.Now()
	cfg.Shards, cfg.DataDirs, cfg.Settings = b.Shards, b.Dirs, must(settings.ParseStatic(b.Settings))
	return cfg
}

// Launch starts the process, and does not wait.
func (b *Broker) Launch() error {
	b.sys = b.Boot()
	node, err := broker.Start(b.sys, b.config())
	if err != nil {
		b.Kill()
		return err
	}
	b.node = node
	return nil
}

// AwaitStart waits until clients can produce, or returns the error with which the broker exits.
func (b *Broker) AwaitStart() error {
	c := b.cluster
	c.t.Helper()
	if !c.Within(Patience, func() bool { return b.Started() || b.Exiting() }) {
		c.failf("gave up waiting for %s to start: %v", b, b.Ready())
	}
	if b.Exiting() {
		return b.AwaitExit()
	}
	if !c.replicated() { // Its clients here do not retry, and a log that is whole again needs a record to say so.
		c.Within(time.Second, func() bool { return !b.hasLost() })
	}
	return nil
}

func (b *Broker) hasLost() bool {
	for t := range b.node.Image().Topics() {
		if slices.ContainsFunc(t.Partitions, func(p metadata.Partition) bool { return slices.Contains(p.Lost, b.ID) }) {
			return true
		}
	}
	return false
}

// Started reports whether the running process has got as far as serving clients.
func (b *Broker) Started() bool { return b.Running() && isClosed(b.node.Started()) }

// Exiting reports whether the broker has ended by itself, and awaits AwaitExit.
func (b *Broker) Exiting() bool { return b.Running() && isClosed(b.node.Done()) }

// Ready is what /readyz would say.
func (b *Broker) Ready() error { return b.node.Ready() }

// BeginStop does what SIGTERM does.
func (b *Broker) BeginStop() { b.node.Stop() }

// AwaitExit waits for the broker to end, and returns its error. One that ends
// cleanly must have closed all that it opened.
func (b *Broker) AwaitExit() error {
	c := b.cluster
	c.t.Helper()
	c.RunUntil(b.String()+" to exit", func() bool { return isClosed(b.node.Done()) })
	if files, sockets := b.sys.OpenFiles(), b.sys.OpenSockets(); b.node.Err() == nil && files+sockets > 0 {
		c.failf("the broker stopped with %d files and %d sockets open", files, sockets)
	}
	sys := b.sys
	b.sys = nil
	return cmp.Or(sys.Close(), b.node.Err())
}

// Stop stops the broker cleanly.
func (b *Broker) Stop() {
	b.cluster.t.Helper()
	b.BeginStop()
	if err := b.AwaitExit(); err != nil {
		b.cluster.failf("the broker did not stop cleanly: %v", err)
	}
}

// Kill is kill -9: the page cache stays.
func (b *Broker) Kill() {
	b.Machine.Kill()
	b.sys = nil
}

// PowerCut loses any part of what is not synced.
func (b *Broker) PowerCut() {
	b.Machine.PowerCut()
	b.sys = nil
}

// OpenFiles is the number of files that the broker has open.
func (b *Broker) OpenFiles() int { return b.sys.OpenFiles() }

// OpenSockets is the number of sockets that the broker has open.
func (b *Broker) OpenSockets() int { return b.sys.OpenSockets() }

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
