package controller

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
)

// Config describes a controller. The callbacks run on its loop, but for MakeRoom.
type Config struct {
	Dir string
	// Fresh says that the node has never finished a start. Only then may the log be missing.
	Fresh     bool
	ClusterID string
	// Broker gives this node's ID, Endpoints and Rack. An empty Rack means broker.rack.
	Broker   metadata.Broker
	Settings settings.Static
	Logger   *slog.Logger

	// MakeRoom is called in a job when the disk is full, before one more try. It may be nil.
	MakeRoom func()
	// Publish gets each new image, before any answer that depends on it. The first
	// already holds this start's registration.
	Publish func(*metadata.Image)
	// Ready is called once, after the first Publish.
	Ready func()
	// Failed is called at most once, if the controller cannot start or go on. Stop
	// must still be called.
	Failed func(error)
}

// A Controller keeps the metadata log of one node.
type Controller struct {
	sys    netio.System
	loop   *netio.Loop
	cfg    Config
	limits settings.Node

	log         raftLog
	image       *metadata.Image // The result of the applied entries.
	queue       queue
	inFlight    *batch
	chores      chores
	producerIDs producerIDs
	stepTask    netio.Task

	serving bool            // This start's registration has been published.
	closed  *metadata.Error // Once stopping or failed: the answer to every new request.
	failed  bool
	onStop  []func()
}

// Start opens the log and registers the node. It is called on loop, which becomes
// the controller's.
func Start(sys netio.System, loop *netio.Loop, cfg Config) *Controller {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Controller{sys: sys, loop: loop, cfg: cfg, limits: cfg.Settings.Node()}
	c.stepTask.Run, c.chores.retry.Fire = c.step, c.retryChores
	c.log = raftLog{
		loop:     loop,
		logger:   cfg.Logger,
		file:     logFile{fs: sys.FS(), path: filepath.Join(cfg.Dir, logName), makeRoom: cfg.MakeRoom},
		apply:    c.apply,
		finished: c.jobFinished,
	}
	id := identity{raftID: newRaftID(sys), nodeID: cfg.Broker.ID, clusterID: cfg.ClusterID}
	c.log.run(func() error { return c.load(id) }, nil)
	c.register()
	return c
}

// newRaftID is random so that a node with a wiped disk never votes as its old
// self. Raft reserves zero and the highest values.
func newRaftID(sys netio.System) uint64 {
	var b [8]byte
	sys.Random(b[:])
	return binary.BigEndian.Uint64(b[:])>>1 | 1
}

// load runs in a job. The loop does not look at the image until it has ended.
func (c *Controller) load(id identity) (err error) {
	if err = c.log.file.open(id, c.cfg.Fresh, c.cfg.Logger); err == nil {
		c.image, err = c.log.restore()
	}
	return err
}

// Stop finishes the changes in flight, refuses the others, closes the log and
// calls done. It is called on the controller's loop.
func (c *Controller) Stop(done func()) {
	c.close(metadata.Errorf(kerr.NotController, "the controller is stopping"))
	c.onStop = append(c.onStop, done)
	c.loop.Defer(&c.stepTask)
}

func (c *Controller) close(answer *metadata.Error) {
	if c.closed == nil {
		c.closed = answer
	}
	c.loop.StopTimer(&c.chores.retry)
	c.refuseQueued(c.closed)
}

// step does whatever is next, until that is to wait for a job or a request.
func (c *Controller) step() {
	for !c.log.busy {
		var err error
		switch node := c.log.node; {
		case node != nil && node.HasReady():
			err = c.log.advance()
		case c.closed != nil:
			c.finishStop()
			return
		case c.log.snapshotDue(c.limits.SnapshotBytes):
			c.log.snapshot(c.image)
		case c.queue.empty():
			return
		case node == nil:
			err = c.log.start()
		case c.inFlight == nil && c.log.leads():
			c.propose()
		default:
			return
		}
		if err != nil {
			c.fail(err)
		}
	}
}

func (c *Controller) jobFinished(err error) {
	switch {
	case errors.Is(err, errFull) && c.log.node != nil:
		c.diskFull(err)
	case err != nil:
		c.fail(err)
	}
	c.step()
}

// diskFull drops the Raft node, which believes in a write that did not happen.
// The next request starts another, and so finds out whether there is space again.
func (c *Controller) diskFull(err error) {
	c.cfg.Logger.Warn("metadata cannot change until disk space is freed", "path", c.log.file.path, "err", err)
	c.log.node = nil
	answer := metadata.Errorf(kerr.KafkaStorageError, "the metadata log's disk is full")
	c.refuseInFlight(answer)
	c.refuseQueued(answer)
}

func (c *Controller) fail(err error) {
	c.log.node = nil
	c.close(metadata.Errorf(kerr.KafkaStorageError, "the metadata log has failed"))
	c.refuseInFlight(metadata.Errorf(kerr.KafkaStorageError, "the metadata log failed; the change may or may not last"))
	if !c.failed {
		c.failed = true
		c.cfg.Failed(fmt.Errorf("cannot use the metadata log %s: %w", c.log.file.path, err))
	}
}

func (c *Controller) finishStop() {
	if len(c.onStop) == 0 {
		return
	}
	c.refuseInFlight(metadata.Errorf(kerr.RequestTimedOut, "the controller stopped; the change may or may not last"))
	if c.log.file.file != nil {
		c.log.run(c.log.file.close, nil)
		return
	}
	waiting := c.onStop
	c.onStop = nil
	for _, done := range waiting {
		done()
	}
}
