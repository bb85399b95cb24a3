package group

import (
	"log/slog"
	"time"

	"github.com/google/btree"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/netio"
	"millrace/replication"
)

// retryDelay is how long the coordinator's own work waits after the host has refused it.
const retryDelay = 500 * time.Millisecond

// A Host is what a Coordinator needs of the broker.
type Host interface {
	// Append queues records that the coordinator applies in the same turn. They are
	// stored atomically and in order. It refuses them whole if they cannot fit one
	// batch (RecordListTooLarge), or if too much is already waiting. If they fail
	// later, the host closes this Coordinator and loads a new one.
	Append(records []batch.Record) *kerr.Error
	// MaxBytes is the size of the largest batch.
	MaxBytes() int
	// Committed calls then once all that has been appended is committed, at once if it
	// is, or with the error that the client should get.
	Committed(then func(*kerr.Error))
	Image() *metadata.Image
	Settings(groupID string) settings.Group
	Random(p []byte)
	// Enlist asks a producer's transaction coordinator to send its marker here. The host
	// fills in the partition. done runs later, perhaps after Close.
	Enlist(e replication.Enlistment, done func(replication.Serial, *kerr.Error))
}

// Config describes a Coordinator. Budget and Logger may be nil.
type Config struct {
	Loop   *netio.Loop
	Host   Host
	Limits settings.Groups
	Budget *Budget
	Logger *slog.Logger
}

// A Client is the sender of a request.
type Client struct {
	ID string
	// Host is spelled as Kafka shows it: "/127.0.0.1".
	Host string
	// Principal is who the access rules take it for: "User:alice".
	Principal string
}

// A Coordinator serves the groups of one partition. Each method that takes done
// calls it exactly once, on the loop, and keeps no bytes of the request.
type Coordinator struct {
	loop   *netio.Loop
	host   Host
	limits settings.Groups
	log    *slog.Logger

	groups map[string]*group
	ids    *btree.BTreeG[string] // The keys of groups, in order.

	// Both are by producer id.
	transactions map[int64]*transaction
	enlisting    map[int64][]*txnCommit

	account  account
	outbox   outbox
	sweeper  sweeper
	resolver resolver
	closed   bool
}

// New returns a Coordinator that is ready to Load.
func New(cfg Config) *Coordinator {
	const degree = 16
	c := &Coordinator{
		loop: cfg.Loop, host: cfg.Host, limits: cfg.Limits, log: cfg.Logger,
		groups: map[string]*group{}, ids: btree.NewOrderedG[string](degree),
		transactions: map[int64]*transaction{}, enlisting: map[int64][]*txnCommit{},
		account: account{budget: cfg.Budget},
	}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	if c.account.budget == nil {
		c.account.budget = new(Budget)
	}
	c.outbox.init(c)
	c.sweeper.init(c)
	c.resolver.init(c)
	return c
}

// Load applies the next record of the log, and copies what it keeps.
func (c *Coordinator) Load(stored batch.Record) error {
	id, record, err := state.Decode(stored)
	if err != nil {
		return err
	}
	c.groupOrNew(id).apply([]state.Record{record})
	return nil
}

// Start ends loading. Every member gets a whole session in which to be heard from.
func (c *Coordinator) Start() {
	for _, id := range c.groupIDs() {
		c.groups[id].resume()
	}
	c.sweeper.start()
}

// Close stops every timer, answers parked requests with NotCoordinator, and gives
// back the coordinator's part of the budget.
func (c *Coordinator) Close() {
	if c.closed {
		return
	}
	c.closed = true
	for _, id := range c.groupIDs() {
		c.groups[id].stop()
	}
	clear(c.groups)
	clear(c.transactions)
	c.ids.Clear(false)
	c.sweeper.stop()
	c.resolver.stop()
	c.account.charge(-c.account.used)
	c.outbox.flush()
}

// TopicsChanged says that the host has a new image.
func (c *Coordinator) TopicsChanged() {
	if !c.closed {
		c.sweeper.topicsChanged()
		c.resolver.topicsChanged()
	}
}

// groupOrNew returns a group. A new one is not kept until a record is applied to it.
func (c *Coordinator) groupOrNew(id string) *group {
	if g := c.groups[id]; g != nil {
		return g
	}
	return &group{c: c, id: id}
}

func (c *Coordinator) groupIDs() []string {
	ids := make([]string, 0, len(c.groups))
	c.ids.Ascend(func(id string) bool {
		ids = append(ids, id)
		return true
	})
	return ids
}

// now is the wall clock in Unix milliseconds.
func (c *Coordinator) now() int64 { return c.loop.Now().UnixMilli() }

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }
