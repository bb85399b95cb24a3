package broker

import (
	"errors"
	"sync/atomic"
	"time"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio"
)

// handoverGrace is how long a stopping node goes on answering once others lead in its
// place. Clients that are told of the new leader need not find it out from a lost connection.
const handoverGrace = 250 * time.Millisecond

// lifecycle starts and stops a node, on the control loop. Its methods stand in the
// order in which they run. A stop that is asked for during the start waits for it,
// except while the node registers and installs its superuser, which a lost quorum or a
// full disk can hold up for ever.
type lifecycle struct {
	node      *Node
	acceptor  *acceptor
	superuser bootstrap
	grace     netio.Timer

	recovered, serving, stopAsked atomic.Bool
	started, done                 chan struct{}

	registered bool
	stopping   bool
	err        error
}

func (l *lifecycle) init(n *Node) {
	l.node, l.started, l.done = n, make(chan struct{}), make(chan struct{})
	l.grace.Fire = l.drainConnections
}

// step runs work as a job, and then next, unless work failed.
func (l *lifecycle) step(work func() error, next func()) {
	var err error
	l.node.control.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work() }, Done: func() {
		if l.err = errors.Join(l.err, err); l.err != nil {
			l.closePeerGate()
			return
		}
		next()
	}})
}

func (l *lifecycle) openStorage() {
	n := l.node
	cfg := n.cfg.storage(n.control.Now())
	l.step(func() (err error) {
		n.storage, err = engine.Open(n.sys, cfg)
		return err
	}, l.startController)
}

func (l *lifecycle) startController() {
	n, peers := l.node, &l.node.cfg.Peers
	n.controller = controller.Start(n.sys, n.control, controller.Config{
		Dir: n.storage.MetadataDir(), Fresh: n.storage.Fresh(), ClusterID: n.storage.ClusterID(), Broker: n.registration(),
		Peers:    controller.Peers{Voters: peers.Voters, Join: peers.Join, Secret: peers.Secret, TLS: peers.TLS},
		Settings: n.cfg.Settings, Logger: n.cfg.Logger,
		MakeRoom: n.storage.MakeRoom, Publish: n.publish, Ready: l.installSuperuser, Failed: l.controllerFailed,
		Missing: n.suspects.setMissing,
	})
	n.peers.open()
	l.recovered.Store(true)
	l.stop()
}

func (n *Node) registration() metadata.Broker {
	self := metadata.Broker{
		ID: n.cfg.NodeID, Endpoints: n.endpoints(), Rack: n.limits.Rack, Peer: n.peers.advertised(),
		Shards: int32(len(n.shards)), Formats: n.cfg.formats(),
	}
	for _, d := range n.storage.Dirs() {
		if d.Err() == nil { // The replicas in any other are lost as soon as this is applied.
			self.Dirs = append(self.Dirs, d.ID())
		}
	}
	return self
}

// installSuperuser runs once the node's image holds this start's registration, and so every
// change of rules or passwords that was made while the node was away.
func (l *lifecycle) installSuperuser() {
	if !l.stopping {
		l.superuser.start(l.node, l.markStarted)
	}
}

func (l *lifecycle) markStarted(err error) {
	n := l.node
	l.registered, n.clusterID = true, n.controller.ClusterID()
	if err == nil {
		err = n.openClientPorts()
	}
	if err != nil {
		l.err = errors.Join(l.err, err)
		l.closePeerGate()
		return
	}
	l.step(func() error { return n.storage.MarkStarted(n.clusterID) }, l.startShards)
}

func (l *lifecycle) startShards() {
	l.node.onShards((*shard).start, l.serve)
	l.node.peers.shardsRun = true // What is posted from here on runs after their start.
}

func (l *lifecycle) serve() {
	n := l.node
	l.acceptor = newAcceptor(n)
	post(l.acceptor.loop, l.acceptor.start)
	l.serving.Store(true)
	n.publish(n.image.Load())
	close(l.started)
	l.stop()
}

// controllerFailed stops the node: without metadata it could not say what it leads.
func (l *lifecycle) controllerFailed(err error) {
	l.err = errors.Join(l.err, err)
	l.node.Stop()
}

func (l *lifecycle) stop() {
	switch {
	case !l.stopAsked.Load() || l.stopping:
	case l.serving.Load():
		l.stopping = true
		l.leave()
	case l.node.controller != nil && !l.registered:
		l.stopping = true
		l.superuser.abandon(l.closePeerGate)
	}
}

// leave has others take over what the node leads, while it still serves.
func (l *lifecycle) leave() {
	if l.node.limits.ControlledShutdown {
		l.node.controller.Leave(l.stopAccepting)
	} else {
		l.stopAccepting()
	}
}

func (l *lifecycle) stopAccepting() {
	post(l.acceptor.loop, func() { l.acceptor.stop(func() { post(l.node.control, l.redirectClients) }) })
}

func (l *lifecycle) redirectClients() {
	n := l.node
	n.closeClientPorts()
	if image := n.image.Load(); !live(image, n.cfg.NodeID) && anyLive(image) {
		n.control.After(&l.grace, handoverGrace)
	} else {
		l.drainConnections()
	}
}

func (l *lifecycle) drainConnections() {
	l.node.peers.shardsRun = false
	l.node.suspects.stop()
	l.node.census.stop()
	l.node.onShards((*shard).drain, l.closeStores)
}

func (l *lifecycle) closeStores() { l.node.onShards((*shard).closeStores, l.closePeerGate) }

func (l *lifecycle) closePeerGate() { l.node.peers.close(l.stopController) }

func (l *lifecycle) stopController() {
	if l.node.controller == nil {
		l.closeStorage()
		return
	}
	l.node.controller.Stop(l.closeStorage)
}

func (l *lifecycle) closeStorage() {
	storage := l.node.storage
	if storage == nil {
		l.finish()
		return
	}
	l.err = errors.Join(l.err, storage.Failures())
	work := storage.Close
	if !l.serving.Load() {
		work = storage.Abandon
	}
	l.node.control.Go(&netio.Job{Class: netio.Persist, Work: work, Done: l.finish})
}

func (l *lifecycle) finish() {
	l.node.release()
	close(l.done)
}
