package sim

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio/simio"
)

const kafkaPort = 9092

// A Broker is one machine, and the broker that is started on it. Its exported
// fields take effect at the next start.
type Broker struct {
	*simio.Machine
	Shards   int
	Dirs     []string
	Settings Settings

	cluster *Cluster
	base    broker.Config
	sys     *simio.Process // Nil while the test knows the broker to be down.
	node    *broker.Node
}

func (c *Cluster) newBroker(id int32, cfg Config) *Broker {
	b := &Broker{
		Machine:  c.NewMachine(netip.AddrFrom4([4]byte{10, 0, 0, byte(id)})),
		Shards:   cmp.Or(cfg.Shards, 2),
		Settings: Settings{"journal.bytes": "128KiB", "disk.reserve.bytes": "64KiB"},
		cluster:  c,
	}
	maps.Copy(b.Settings, cfg.Settings)
	for i := range cmp.Or(cfg.Dirs, 1) {
		b.Dirs = append(b.Dirs, fmt.Sprintf("/disk%d/data", i+1))
	}
	b.base = broker.Config{
		NodeID:    id,
		Listeners: []broker.Listener{{Addr: netip.AddrPortFrom(b.Addr(), kafkaPort)}},
		Memory:    cmp.Or(cfg.Memory, 64<<20),
		MaxFiles:  cmp.Or(cfg.MaxFiles, 4096),
		Logger:    c.newLogger(cmp.Or[io.Writer](c.trace, io.Discard)).With("node", id),
	}
	return b
}

func (c *Cluster) newLogger(echo io.Writer) *slog.Logger {
	virtualTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(c.Elapsed())
		}
		return a
	}
	return slog.New(slog.NewTextHandler(io.MultiWriter(&c.log, echo), &slog.HandlerOptions{ReplaceAttr: virtualTime}))
}

// Start starts the broker and waits until clients can produce.
func (b *Broker) Start() {
	b.cluster.t.Helper()
	if err := b.TryStart(); err != nil {
		b.cluster.failf("the broker refused to start: %v", err)
	}
}

// TryStart is Start for a broker that may refuse.
func (b *Broker) TryStart() (err error) {
	b.cluster.t.Helper()
	cfg := b.base
	cfg.Shards, cfg.DataDirs, cfg.Settings = b.Shards, b.Dirs, must(settings.ParseStatic(b.Settings))
	b.sys = b.Boot()
	if b.node, err = broker.Start(b.sys, cfg); err != nil {
		b.Kill()
		return err
	}
	b.cluster.RunUntil("the broker to start", func() bool { return isClosed(b.node.Started()) || isClosed(b.node.Done()) })
	if isClosed(b.node.Done()) {
		return b.AwaitExit()
	}
	return nil
}

// Ready is what /readyz would say.
func (b *Broker) Ready() error { return b.node.Ready() }

// BeginStop does what SIGTERM does.
func (b *Broker) BeginStop() { b.node.Stop() }

// AwaitExit waits for the broker to end, and returns its error. One that ends
// cleanly must have closed all that it opened.
func (b *Broker) AwaitExit() error {
	c := b.cluster
	c.t.Helper()
	c.RunUntil("the broker to exit", func() bool { return isClosed(b.node.Done()) })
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
