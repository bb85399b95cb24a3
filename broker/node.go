package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"millrace/broker/auth"
	"millrace/broker/quota"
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
	// dirPaths are the data directories as clients know them: absolute, as in Kafka.
	dirPaths []string
	// principals names the holders of certificates.
	principals auth.Mapping

	ports   []port // By listener.
	peers   peerGate
	addrs   []netip.AddrPort
	control *netio.Loop
	shards  []*shard

	// These are set on the control loop before any shard starts, and then only read.
	storage    *engine.Storage
	controller *controller.Controller
	clusterID  string

	image atomic.Pointer[metadata.Image]

	ledger quota.Ledger

	lifecycle lifecycle
	removals  removals
	suspects  suspects
	census    census
	reception reception
}

// Start binds the listeners, starts the loops and returns. Recovery, and the wait
// for the cluster, go on in the background until Started or Done.
func Start(sys netio.System, cfg Config) (*Node, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	limits := cfg.Settings.Node()
	principals, err := auth.ParseMapping(limits.Logins.PrincipalRules)
	if err != nil {
		return nil, fmt.Errorf("invalid ssl.principal.mapping.rules: %w", err)
	}
	n := &Node{sys: sys, cfg: cfg, limits: limits, dirPaths: cfg.absoluteDirs(), principals: principals}
	n.lifecycle.init(n)
	n.removals.init(n)
	n.suspects.init(n)
	n.census.init(n)
	n.reception.init(n)
	n.peers.node = n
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
	n.closeClientPorts()
	n.peers.port.close(n.sys)
	for _, s := range n.shards {
		post(s.loop, s.stop)
	}
	if n.control != nil {
		post(n.control, n.control.Stop)
	}
}

// Addrs are the addresses that the listeners are bound to.
func (n *Node) Addrs() []netip.AddrPort { return n.addrs }

// PeerAddr is the address that the peer listener is bound to. Without one it is invalid.
func (n *Node) PeerAddr() netip.AddrPort { return n.peers.port.addr }

// Image is the newest metadata that the node has, or nil before it has registered.
func (n *Node) Image() *metadata.Image { return n.image.Load() }

// Started is closed once clients can produce.
func (n *Node) Started() <-chan struct{} { return n.lifecycle.started }

// Ready is nil while clients can produce, and otherwise says why they cannot.
func (n *Node) Ready() error {
	switch {
	case n.lifecycle.stopAsked.Load():
		return errors.New("stopping")
	case !n.lifecycle.recovered.Load():
		return errors.New("recovering")
	}
	switch waiting := n.controller.Waiting(); {
	case waiting != "":
		return errors.New(waiting)
	case !n.lifecycle.serving.Load():
		return errors.New("starting")
	case n.controller.Leader() < 0:
		return errors.New("no controller: this node is not in touch with a majority of the voters")
	case !live(n.image.Load(), n.cfg.NodeID):
		return errors.New("fenced: the controller has not heard from this node lately")
	}
	return n.storage.Err()
}

// Stop begins a clean shutdown: the node hands over what it leads, finishes the
// requests in flight, writes a last checkpoint and closes Done.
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

func (n *Node) shardOf(id engine.LogID) int { return n.cfg.shardOf(id) }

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
