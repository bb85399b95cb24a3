package state

import (
	"errors"
	"time"
)

// ErrClosed is what a Backend returns after Close, to a query that lost the race with a rebalance.
var ErrClosed = errors.New("the store is closed")

// A Storage is a place for state, as configured. It holds no resources.
type Storage interface {
	// Open takes the place for one running instance of an application.
	Open(app string) (Instance, error)
}

// An Instance is the state of one running instance. It is safe for concurrent use.
type Instance interface {
	// Open returns one partition of a store, with whatever was kept of it.
	// The caller closes it before opening it again.
	Open(store string, partition int32) (Backend, error)
	// Close is called once, after every Backend is closed.
	Close() error
}

// A Backend is the committed state of one partition of a store. One goroutine
// at a time, its owner, calls Apply, Reset and Close. Any may call the rest.
type Backend interface {
	// Get appends the key's value, if it has one, to dst. It may use all of dst's spare capacity.
	Get(dst, key []byte) (value []byte, found bool, err error)
	// Scan visits the keys from from up to but not including to, in order, until
	// visit returns false. A nil to has no bound. It sees all of an Apply or none.
	// The slices are lent for the visit. Only the owner's visit may use the
	// Backend, and only to read.
	Scan(from, to []byte, visit func(key, value []byte) bool) error
	// Apply makes the changes, in order, and moves the checkpoint, all or nothing.
	// It keeps none of the slices.
	Apply(changes []Change, at Checkpoint) error
	// Checkpoint is that of the last Apply, or zero.
	Checkpoint() Checkpoint
	// Reset forgets every key and the checkpoint.
	Reset() error
	// Close waits for reads under way. Closing twice is harmless.
	Close() error
}

// A Change is a changelog's record. A nil Value deletes the key; an empty one does not.
type Change struct {
	Key, Value []byte
}

// A Checkpoint says how much of which changelog a Backend reflects.
type Checkpoint struct {
	TopicID [16]byte
	Offset  int64     // The first that is not reflected.
	Time    time.Time // Tombstones from Offset on were written no earlier than this.
}
