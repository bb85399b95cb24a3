package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine"
	"millrace/netio"
)

// A Node is a running broker. Its exported methods may be called from any goroutine.
type Node struct {
	sys    netio.System
	cfg    Config
	limits settings.Node

	listeners []netio.Socket
	addrs     []netip.AddrPort
	control   *netio.Loop
	shards    []*shard

	// These are set on the control loop before any shard starts, and then only read.
	storage    *engine.Storage
	controller *controller.Controller
	clusterID  string

	image   atomic.Pointer[metadata.Image]
	offline offlineSet

	lifecycle lifecycle
	removals  removals
}

// Start binds the listeners, starts the loops and returns. Recovery goes on in
// the background until Started or Done.
func Start(sys netio.System, cfg Config) (*Node, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	n := &Node{sys: sys, cfg: cfg, limits: cfg.Settings.Node()}
	n.lifecycle.init(n)
	n.removals.init(n)
	if err := n.bind(); err != nil {
		n.release()
		return nil, err
	}
	if err := n.startLoops(); err != nil {
		n.release()
		return nil, err
	}
	post(n.control, n.lifecycle.openStorage)
	return n, nil
}

func (n *Node) bind() error {
	for _, l := range n.cfg.Listeners {
		sock, addr, err := n.sys.Listen(l.Addr)
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w", l.Addr, err)
		}
		n.listeners, n.addrs = append(n.listeners, sock), append(n.addrs, addr)
	}
	return nil
}

func (n *Node) startLoops() (err error) {
	for i := range n.cfg.Shards {
		cfg := netio.LoopConfig{Name: fmt.Sprintf("shard-%d", i)}
		if cpus := n.cfg.CPUs; len(cpus) > 0 {
			cfg.CPUs = []int{cpus[i%len(cpus)]}
		}
		loop, err := n.sys.NewLoop(cfg)
		if err != nil {
			return fmt.Errorf("cannot start shard %d: %w", i, err)
		}
		n.shards = append(n.shards, newShard(n, i, loop))
	}
	n.control, err = n.sys.NewLoop(netio.LoopConfig{Name: "control", Light: true})
	return err
}

// release closes the listeners that are still open and stops the loops.
func (n *Node) release() {
	n.closeListeners()
	for _, s := range n.shards {
		post(s.loop, s.stop)
	}
	if n.control != nil {
		post(n.control, n.control.Stop)
	}
}

func (n *Node) closeListeners() {
	for _, sock := range n.listeners {
		n.sys.CloseSocket(sock)
	}
	n.listeners = nil
}

// Addrs are the addresses that the listeners are bound to.
func (n *Node) Addrs() []netip.AddrPort { return n.addrs }

// Started is closed once clients can produce.
func (n *Node) Started() <-chan struct{} { return n.lifecycle.started }

// Ready is nil while clients can produce, and otherwise says why they cannot.
func (n *Node) Ready() error {
	switch {
	case n.lifecycle.stopAsked.Load():
		return errors.New("stopping")
	case !n.lifecycle.serving.Load():
		return errors.New("recovering")
	}
	return n.storage.Err()
}

// Stop begins a clean shutdown: the node finishes the requests in flight, writes
// a last checkpoint and closes Done.
func (n *Node) Stop() {
	if !n.lifecycle.stopAsked.Swap(true) {
		post(n.control, n.lifecycle.stop)
	}
}

// Done is closed when the node has stopped or has failed to start. The System
// can be closed then.
func (n *Node) Done() <-chan struct{} { return n.lifecycle.done }

// Err says, after Done, why the node did not start or stop cleanly.
func (n *Node) Err() error { return n.lifecycle.err }

// shardOf deals a topic's partitions to consecutive shards, from one that its random id picks.
func (n *Node) shardOf(id engine.LogID) int {
	return int((uint64(binary.BigEndian.Uint32(id.Topic[12:])) + uint64(uint32(id.Partition))) % uint64(len(n.shards)))
}

// publish makes an image the newest. A shard takes it up before its next request,
// so an answer that follows from an image is never ahead of any shard.
func (n *Node) publish(image *metadata.Image) {
	n.image.Store(image)
	if !n.lifecycle.serving.Load() {
		return
	}
	for _, s := range n.shards {
		s.imagePublished()
	}
	n.removals.follow(image)
}

// onShards runs step on every shard's loop, and then runs then on the control loop
// once each step has called done.
func (n *Node) onShards(step func(s *shard, done func()), then func()) {
	pending := len(n.shards)
	finished := func() {
		if pending--; pending == 0 {
			then()
		}
	}
	for _, s := range n.shards {
		post(s.loop, func() { step(s, func() { post(n.control, finished) }) })
	}
}

// post is for rare events, which can afford to allocate their task.
func post(loop *netio.Loop, run func()) { loop.Post(&netio.Task{Run: run}) }
