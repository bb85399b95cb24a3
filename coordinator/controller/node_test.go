package controller

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/netio/simio"
	"millrace/replication/peer"
)

const (
	testDir = "/data/metadata"
	testLog = testDir + "/" + raftlog.Name
)

// A testNode is a controller and one shard on a simulated machine.
type testNode struct {
	*testing.T
	world    *simio.World
	machine  *simio.Machine
	static   map[string]string
	makeRoom func()
	started  bool            // Ever.
	broker   metadata.Broker // With a Peer, the node listens there.
	peers    Peers
	cluster  string
	log      strings.Builder

	sys         *simio.Process
	loop, shard *netio.Loop
	controller  *Controller
	image       *metadata.Image
	ready       bool
	failure     error
	listener    *peer.Listener
	listening   netio.Socket
}

func newTestNode(t *testing.T, seed uint64) *testNode {
	w := simio.NewWorld(simio.Config{Seed: seed})
	t.Cleanup(w.Close)
	return addTestNode(t, w, 1, 1)
}

func addTestNode(t *testing.T, w *simio.World, id int32, host byte) *testNode {
	n := &testNode{T: t, world: w, machine: w.NewMachine(netip.AddrFrom4([4]byte{10, 0, 0, host})), static: map[string]string{}}
	n.broker.ID, n.broker.Dirs = id, []metadata.DirID{{host}}
	n.must(netio.EnsureDir(n.machine.FS(), "/data")) // The node has done this before it starts the controller.
	return n
}

func (n *testNode) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// run runs f on a loop, and the world until cond holds. It reports false if the
// machine went down first.
func (n *testNode) run(loop *netio.Loop, f func(), cond func() bool) bool {
	n.Helper()
	if !n.machine.Running() {
		return false
	}
	loop.Post(&netio.Task{Run: f})
	if !n.world.RunUntil(func() bool { return cond() || !n.machine.Running() }, time.Minute) {
		n.Fatal("nothing came of it in a minute")
	}
	return cond()
}

func (n *testNode) boot() (start func()) {
	static, err := settings.ParseStatic(n.static)
	n.must(err)
	n.sys, n.image, n.ready, n.failure = n.machine.Boot(), nil, false, nil
	n.loop, err = n.sys.NewLoop(netio.LoopConfig{Name: "controller"})
	n.must(err)
	n.shard, err = n.sys.NewLoop(netio.LoopConfig{Name: "shard"})
	n.must(err)
	if n.controller, n.listener = nil, nil; !n.started {
		n.cluster = fmt.Sprintf("cluster-%d", n.world.Rand().Uint32())
	}
	cfg := Config{
		Dir: testDir, Fresh: !n.started, ClusterID: n.cluster, Broker: n.broker, Peers: n.peers, Settings: static, MakeRoom: n.makeRoom,
		Logger:  slog.New(slog.NewTextHandler(&n.log, &slog.HandlerOptions{ReplaceAttr: n.virtualTime})),
		Publish: n.publish,
		Ready:   func() { n.ready, n.started, n.cluster = true, true, n.controller.ClusterID() },
		Failed:  func(err error) { n.failure = err },
	}
	return func() {
		if n.controller = Start(n.sys, n.loop, cfg); n.broker.Peer != "" {
			n.listen(cfg.Logger)
		}
	}
}

func (n *testNode) virtualTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Duration(a.Key, n.world.Elapsed())
	}
	return a
}

func (n *testNode) listen(logger *slog.Logger) {
	var err error
	n.listening, _, err = n.sys.Listen(netip.MustParseAddrPort(n.broker.Peer))
	n.must(err)
	self := func() peer.Identity {
		return peer.Identity{Cluster: n.controller.ClusterID(), Node: n.broker.ID, Secret: n.peers.Secret}
	}
	n.listener = peer.Listen(peer.ListenerConfig{Sys: n.sys, Loop: n.loop, Sock: n.listening, Self: self, Logger: logger, Accept: n.controller.Accept})
}

// stopAll takes the steps of a node's stop.
func (n *testNode) stopAll(done func()) {
	if n.listener == nil {
		n.controller.Stop(done)
		return
	}
	n.listener.Stop(func() {
		n.sys.CloseSocket(n.listening)
		n.controller.Stop(done)
	})
}

func (n *testNode) publish(image *metadata.Image) {
	if n.image != nil && !n.ready {
		n.Error("an image was published before the registration")
	}
	if self, _ := image.Broker(n.broker.ID); self.Incarnation != n.controller.quorum.Incarnation() {
		n.Error("an image was published without this start's registration")
	}
	n.image = image
}

func (n *testNode) tryStart() bool {
	n.Helper()
	start := n.boot()
	n.run(n.loop, start, func() bool { return n.ready || n.failure != nil })
	return n.ready
}

func (n *testNode) start() *testNode {
	n.Helper()
	if !n.tryStart() {
		n.Fatalf("no start: %v", n.failure)
	}
	return n
}

// stop reports false if the machine went down first.
func (n *testNode) stop() bool {
	n.Helper()
	stopped := false
	if !n.run(n.loop, func() { n.stopAll(func() { stopped = true }) }, func() bool { return stopped }) {
		return false
	}
	if open := n.sys.OpenFiles() + n.sys.OpenSockets(); open != 0 {
		n.Errorf("%d files and sockets are open after Stop", open)
	}
	n.machine.Kill()
	return true
}

// submit sends requests in one turn. It returns nil if the machine went down.
func (n *testNode) submit(requests ...Request) [][]Outcome {
	n.Helper()
	outcomes, answered := make([][]Outcome, len(requests)), 0
	send := func() {
		for i, req := range requests {
			n.controller.Submit(n.shard, req, func(o []Outcome) { outcomes[i], answered = o, answered+1 })
		}
	}
	if !n.run(n.shard, send, func() bool { return answered == len(requests) }) {
		return nil
	}
	return outcomes
}

func only(changes ...Change) Request { return Request{Changes: changes} }

func create(name string, partitions int32) CreateTopic {
	return CreateTopic{Name: name, Partitions: partitions, ReplicationFactor: Default}
}

// change makes one change on a machine that stays up, and returns a plain error.
func (n *testNode) change(c Change) error {
	n.Helper()
	if err := n.submit(only(c))[0][0].Err; err != nil {
		return err
	}
	return nil
}

// producerID returns -1 for a refusal, or if the machine went down.
func (n *testNode) producerID() int64 {
	n.Helper()
	id, answered := int64(-1), false
	n.run(n.shard, func() {
		n.controller.NewProducerID(n.shard, func(got int64, _ *metadata.Error) { id, answered = got, true })
	}, func() bool { return answered })
	return id
}

func (n *testNode) readLog() []byte {
	n.Helper()
	data, err := netio.ReadFile(n.machine.FS(), testLog)
	n.must(err)
	return data
}
