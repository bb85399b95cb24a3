package broker

import (
	"cmp"
	"errors"
	"sync/atomic"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio"
)

// lifecycle starts and stops a node, on the control loop. Its methods stand in the
// order in which they run. A stop that is asked for during the start waits for it,
// except while the node registers, which a full disk can hold up for ever.
type lifecycle struct {
	node     *Node
	acceptor *acceptor

	serving, stopAsked atomic.Bool
	started, done      chan struct{}

	registered bool
	stopping   bool
	err        error
}

func (l *lifecycle) init(n *Node) {
	l.node, l.started, l.done = n, make(chan struct{}), make(chan struct{})
}

// step runs work as a job, and then next, unless work failed.
func (l *lifecycle) step(work func() error, next func()) {
	var err error
	l.node.control.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work() }, Done: func() {
		if l.err = errors.Join(l.err, err); l.err != nil {
			l.stopController()
			return
		}
		next()
	}})
}

func (l *lifecycle) openStorage() {
	n := l.node
	cfg := engine.Config{
		NodeID: n.cfg.NodeID, Dirs: n.cfg.DataDirs, Shards: n.cfg.Shards, ShardOf: n.shardOf,
		JournalBytes: n.limits.JournalBytes, BypassBytes: n.limits.BypassBytes, BufferBytes: n.cfg.commitBuffer(),
		CheckpointBytes: n.limits.CheckpointBytes, CheckpointInterval: n.limits.CheckpointInterval,
		ReserveBytes: n.limits.ReserveBytes, MaxOpenFiles: n.cfg.segmentFiles(),
		MaxProducers: n.limits.MaxProducers, ProducerExpiry: n.limits.ProducerExpiry,
		MaxInflatedBytes: n.limits.MaxInflatedBytes,
		KeyMapBytes:      n.cfg.keyMap(n.limits.Cleaner.KeyMapBytes), CompactionRate: n.limits.Cleaner.BytesPerSecond / float64(n.cfg.stores()),
		Now: n.control.Now(), Logger: n.cfg.Logger,
	}
	l.step(func() (err error) {
		n.storage, err = engine.Open(n.sys, cfg)
		return err
	}, l.startController)
}

func (l *lifecycle) startController() {
	n := l.node
	self := metadata.Broker{ID: n.cfg.NodeID, Rack: n.limits.Rack}
	for i, listener := range n.cfg.Listeners {
		self.Endpoints = append(self.Endpoints, metadata.Endpoint{
			Host: cmp.Or(listener.AdvertiseHost, n.addrs[i].Addr().Unmap().String()),
			Port: int32(cmp.Or(listener.AdvertisePort, int(n.addrs[i].Port()))),
		})
	}
	n.clusterID = n.storage.ClusterID()
	n.controller = controller.Start(n.sys, n.control, controller.Config{
		Dir: n.storage.MetadataDir(), Fresh: n.storage.Fresh(), ClusterID: n.clusterID, Broker: self,
		Settings: n.cfg.Settings, Logger: n.cfg.Logger,
		MakeRoom: n.storage.MakeRoom, Publish: n.publish, Ready: l.markStarted, Failed: l.controllerFailed,
	})
	l.stop()
}

func (l *lifecycle) markStarted() {
	if l.stopping {
		return
	}
	l.registered = true
	l.step(l.node.storage.MarkStarted, l.startShards)
}

func (l *lifecycle) startShards() { l.node.onShards((*shard).start, l.serve) }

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
		post(l.acceptor.loop, func() { l.acceptor.stop(func() { post(l.node.control, l.drainConnections) }) })
	case l.node.controller != nil && !l.registered:
		l.stopping = true
		l.stopController()
	}
}

func (l *lifecycle) drainConnections() {
	l.node.closeListeners()
	l.node.onShards((*shard).drain, l.closeStores)
}

func (l *lifecycle) closeStores() { l.node.onShards((*shard).closeStores, l.stopController) }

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
	l.err = errors.Join(l.err, storage.Err())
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
