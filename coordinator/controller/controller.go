package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/replication/peer"
)

// ErrRemoved is wrapped by the error that ends a node which has been decommissioned,
// replaced, or left out of a recovery.
var ErrRemoved = quorum.ErrRemoved

// A Voter is one of a cluster's founders, with its peer address.
type Voter = quorum.Founder

// Peers says how an empty node finds its cluster. With neither Voters nor Join, it
// founds one alone. A node that has a cluster needs only the Secret and TLS.
type Peers struct {
	Voters []Voter
	Join   string
	Secret []byte
	TLS    peer.TLS
}

// Config describes a controller. The callbacks run on its loop, but for MakeRoom.
type Config struct {
	Dir string
	// Fresh says that the node has never finished a start. ClusterID is then only the id
	// of a cluster that it founds. Any other node that has no log can only rejoin its own.
	Fresh     bool
	ClusterID string
	// Broker is what this node registers, but for the RaftID and the Incarnation. An
	// empty Rack means broker.rack, and zero Formats metadata.Supported.
	Broker   metadata.Broker
	Peers    Peers
	Settings settings.Static
	Logger   *slog.Logger

	// MakeRoom is called in a job when the disk is full, before one more try. It may be nil.
	MakeRoom func()
	// Publish gets each new image, before any answer that depends on it. The first
	// already holds this start's registration.
	Publish func(*metadata.Image)
	// Ready is called once, after the first Publish.
	Ready func()
	// Missing, unless nil, gets the members that this node has no working link to,
	// whenever they change. That is often before they are fenced.
	Missing func(nodes []int32)
	// Failed is called at most once, if the controller cannot start or go on. Stop
	// must still be called.
	Failed func(error)
}

// A Controller is one node's part in keeping the metadata.
type Controller struct {
	sys    netio.System
	loop   *netio.Loop
	cfg    Config
	limits settings.Node

	quorum *quorum.Node
	image  *metadata.Image // The newest that has been looked at.
	leader atomic.Int32
	view   view

	// These are every node's.
	registration registration
	calls        calls
	chores       chores
	untold       []metadata.Record
	producerIDs  producerIDs
	departure    departure
	rollCalls    []rollCall

	// These are the leader's.
	desk   desk
	duties duties
	keeper keeper

	stepTask netio.Task
	ticks    int

	serving bool            // This start's registration has been published.
	closed  *metadata.Error // Once stopping or failed: the answer to every new request.
	failed  bool
}

// Start opens the log, finds the cluster and registers the node. It is called on loop,
// which becomes the controller's.
func Start(sys netio.System, loop *netio.Loop, cfg Config) *Controller {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Controller{sys: sys, loop: loop, cfg: cfg, limits: cfg.Settings.Node()}
	self := &c.cfg.Broker
	self.Rack, self.Formats = cmp.Or(self.Rack, c.limits.Rack), cmp.Or(self.Formats, metadata.Supported)
	c.calls.controller, c.chores.controller, c.producerIDs.controller, c.desk.controller = c, c, c, c
	c.stepTask.Run, c.chores.retry.Fire = c.step, c.chores.placeAgain
	c.leader.Store(quorum.Nobody)
	c.quorum = quorum.Start(quorum.Config{
		Sys: sys, Loop: loop, Logger: cfg.Logger,
		Dir: cfg.Dir, Fresh: cfg.Fresh, Cluster: cfg.ClusterID, Node: self.ID, Addr: self.Peer,
		Founders: cfg.Peers.Voters, Join: cfg.Peers.Join, Secret: cfg.Peers.Secret, TLS: cfg.Peers.TLS,
		Settings: c.limits.Quorum, SnapshotBytes: c.limits.SnapshotBytes, MakeRoom: cfg.MakeRoom,
		Changed: c.step, Ticked: c.tick, Received: c.received, Unlinked: c.calls.unlinked, Full: c.diskFull, Failed: c.fail,
	})
	c.duties = duties{quorum: c.quorum, logger: cfg.Logger}
	// No call is then taken for one of an earlier start's.
	self.Incarnation, c.calls.lastID = c.quorum.Incarnation(), c.quorum.Incarnation()
	c.updateView()
	return c
}

// Accept takes over a Control connection, on the controller's loop and at any time.
func (c *Controller) Accept(sock peer.Socket, h peer.Hello) { c.quorum.Accept(sock, h) }

// poke has step run at the end of the turn.
func (c *Controller) poke() { c.loop.Defer(&c.stepTask) }

// step acts on all that has happened. An image goes out before the answers that need it.
func (c *Controller) step() {
	c.updateView()
	c.publish(c.quorum.Image())
	c.settleRollCalls()
	c.register()
	c.desk.settleBatch()
	c.calls.dispatch()
	c.tellLeader()
	c.desk.step()
	c.calls.deliver()
	c.leaveIfDone()
}

func (c *Controller) tick() {
	c.ticks++
	c.calls.expire(c.ticks)
	c.duties.tick(c.ticks)
	c.logWait()
}

func (c *Controller) leads() bool { return c.closed == nil && c.quorum.Leader() == c.cfg.Broker.ID }

// publish hands the node an image, if it holds this start's registration. An earlier one would
// have this node lead in an old epoch.
func (c *Controller) publish(image *metadata.Image) {
	if image == c.image || c.failed {
		return
	}
	c.image = image
	want := c.cfg.Broker
	self, registered := image.Broker(want.ID)
	switch format := image.Format(); {
	case image.BrokerCount() > 0 && format > want.Formats.Max, c.serving && format < want.Formats.Min:
		c.fail(fmt.Errorf("the cluster's format is %d, and this binary supports formats %d to %d; run one that supports it",
			format, want.Formats.Min, want.Formats.Max))
	case self.Incarnation == want.Incarnation:
		c.cfg.Publish(image)
		c.becomeReady()
	case c.serving && registered:
		c.fail(fmt.Errorf("another process, at %s, has registered as node %d; give each node its own --node-id and data", self.Peer, want.ID))
	}
}

func (c *Controller) received(from *link.Peer, kind link.Kind, body []byte) error {
	c.poke()
	switch kind {
	case link.Request:
		return c.desk.receiveRequest(from, body)
	case link.Answer:
		return c.calls.receiveAnswer(from.Node, body)
	default:
		return c.receiveTold(body)
	}
}

// diskFull is for a lone node. Its next request finds out whether there is space again.
func (c *Controller) diskFull() {
	c.desk.drop()
	c.calls.refuse(metadata.Errorf(kerr.KafkaStorageError, "the metadata log's disk is full"), func(call *call) bool { return call.answer == nil })
}

// Stop finishes the changes in flight that need no other node, refuses the others,
// closes the links and the log, and calls done. It is called on the controller's loop.
func (c *Controller) Stop(done func()) {
	c.close(metadata.Errorf(kerr.NotController, "the controller is stopping"))
	c.quorum.Stop(func() {
		c.calls.refuse(metadata.Errorf(kerr.RequestTimedOut, "the controller stopped; the change may or may not last"), anyCall)
		done()
	})
}

func (c *Controller) close(answer *metadata.Error) {
	c.closed = cmp.Or(c.closed, answer)
	c.loop.StopTimer(&c.chores.retry)
	c.poke()
}

func (c *Controller) fail(err error) {
	if c.failed {
		return
	}
	kind := kerr.RequestTimedOut
	if errors.As(err, new(quorum.StorageError)) {
		kind = kerr.KafkaStorageError
	}
	c.close(metadata.Errorf(kind, "this node's controller has failed"))
	c.failed = true
	c.desk.drop()
	c.calls.deliver()
	c.calls.refuse(metadata.Errorf(kind, "this node's controller failed; the change may or may not last"), anyCall)
	c.quorum.Stop(nil)
	c.cfg.Failed(err)
}
