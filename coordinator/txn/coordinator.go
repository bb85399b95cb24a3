package txn

import (
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/coordinator/statelog"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
	"millrace/replication"
)

// retryDelay is how long the coordinator's own work waits after the host has refused it.
const retryDelay = 250 * time.Millisecond

// A Host is what a Coordinator needs of the broker.
type Host interface {
	// Append copies records that the coordinator applies in the same turn, or refuses
	// them whole. If they fail later, the host closes this Coordinator and loads a new one.
	Append(records []batch.Record) *kerr.Error
	// MaxBytes is the size of the largest batch.
	MaxBytes() int
	// Committed calls then once all that has been appended is committed, at once if it
	// is, or with the error that the client should get.
	Committed(then func(*kerr.Error))
	Image() *metadata.Image
	// CoordinatorEpoch is the leader epoch in which this Coordinator lives.
	CoordinatorEpoch() int32
	// NewProducerID gets an id that no producer has had. done runs later, perhaps after Close.
	NewProducerID(done func(int64, *kerr.Error))
	// WriteMarker makes one attempt, bounded in time. done runs later, perhaps after
	// Close, with nil if the marker is committed or the partition needs none.
	WriteMarker(to engine.LogID, m replication.Marker, done func(*kerr.Error))
}

// Config describes a Coordinator. Budget and Logger may be nil.
type Config struct {
	Loop   *netio.Loop
	Host   Host
	Limits settings.Transactions
	Budget *Budget
	Logger *slog.Logger
}

// A Coordinator serves the transactional ids of one partition. Each method that
// takes done calls it exactly once, on the loop.
type Coordinator struct {
	loop   *netio.Loop
	host   Host
	limits settings.Transactions
	budget *Budget
	log    *slog.Logger

	entries map[string]*entry
	// idle heads the ring of ids that have no transaction, the longest idle first.
	idle entry
	// active has each id that has a transaction, or a request.
	active []*activity

	used    usage // This coordinator's part of the budget.
	encoder encoder
	expiry  netio.Timer
	closed  bool
}

// New returns a Coordinator that is ready to Load.
func New(cfg Config) *Coordinator {
	c := &Coordinator{
		loop: cfg.Loop, host: cfg.Host, limits: cfg.Limits, budget: cfg.Budget, log: cfg.Logger,
		entries: map[string]*entry{},
	}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	if c.budget == nil {
		c.budget = new(Budget)
	}
	c.idle.older, c.idle.newer = &c.idle, &c.idle
	c.expiry.Fire = c.expire
	return c
}

// PartitionOf returns the partition of __transaction_state that keeps an id.
func PartitionOf(transactionalID string, partitions int) int32 {
	return statelog.PartitionOf(transactionalID, partitions)
}

// CheckID refuses what cannot be a transactional id.
func CheckID(id string) *kerr.Error {
	if id == "" || len(id) > math.MaxInt16 {
		return kerr.InvalidRequest
	}
	return nil
}

// Load applies the next record of the log, and copies what it keeps.
func (c *Coordinator) Load(stored batch.Record) error {
	id, s, err := decode(stored)
	if err != nil {
		return err
	}
	e := c.entryOrNew(id)
	c.apply(e, s)
	if s.open() {
		c.activate(e)
	} else {
		c.deactivate(e)
	}
	return nil
}

// Start ends loading. Prepared transactions are finished, and overdue ones aborted.
func (c *Coordinator) Start() {
	for _, a := range c.active {
		a.wake()
	}
	c.watchExpiry()
}

// Close stops every timer, answers waiting requests with NotCoordinator, and gives
// back the coordinator's part of the budget.
func (c *Coordinator) Close() {
	if c.closed {
		return
	}
	c.closed = true
	c.loop.StopTimer(&c.expiry)
	c.charge(c.used, usage{})
	for len(c.active) > 0 {
		a := c.active[len(c.active)-1]
		c.deactivate(a.entry)
		finish(a.requests, kerr.NotCoordinator)
	}
}

// now is the wall clock in Unix milliseconds.
func (c *Coordinator) now() int64 { return c.loop.Now().UnixMilli() }

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
