package task

import (
	"errors"

	"millrace/streams/internal/state"
)

// The errors of queries, which package streams exports.
var (
	ErrElsewhere = errors.New("streams: another instance may hold this key")
	ErrNotReady  = errors.New("streams: the state is not ready: the application is not running, or is rebalancing or restoring")
)

// A Host runs a plan's tasks: a member of a consumer group, or the test driver.
// Its methods are called from any goroutine, also after it has stopped.
type Host interface {
	// View calls read with the partitions of a store, and keeps them open until read returns.
	View(store string, read func([]Shelf) error) error
	Stats() Stats
}

// A Shelf is one partition of a store.
type Shelf struct {
	Here    bool          // It is assigned to this host.
	Backend state.Backend // The committed state. Nil until it is restored.
}

// Counts are what tasks have done.
type Counts struct {
	Processed   int64 // Records of the user's topics; those of repartition topics would count twice.
	Late        int64
	DeadLetters int64
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Processed += other.Processed
	c.Late += other.Late
	c.DeadLetters += other.DeadLetters
}

// Stats are a host's committed counts, and its tasks by state.
type Stats struct {
	Counts
	Running, Restoring int
}

// Start returns the plan of a *streams.App, and has the Host that host makes answer its queries.
// Package streams sets it, so that the test driver needs no door in the public API.
var Start func(app any, host func(*Plan) (Host, error)) error
