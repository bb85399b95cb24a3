package ondisk

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"millrace/streams/internal/state"
)

// A backend is one keyspace of the database.
type backend struct {
	db   *database
	name string
	keys keyspace
	at   atomic.Pointer[state.Checkpoint]

	// Readers hold mu so that Close waits for them: Pebble panics if it is used once closed.
	// The owner, who alone writes and closes, needs it for nothing else.
	mu     sync.RWMutex
	closed bool
}

func (b *backend) loadCheckpoint() error {
	b.at.Store(new(state.Checkpoint))
	value, found, err := b.read(nil, b.keys.checkpoint)
	if !found {
		return err
	}
	at, err := decodeCheckpoint(value)
	b.at.Store(&at)
	return err
}

func (b *backend) Checkpoint() state.Checkpoint { return *b.at.Load() }

func (b *backend) Get(dst, key []byte) ([]byte, bool, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.closed {
		return dst, false, state.ErrClosed
	}
	// The whole key is put together where the value will go, which saves allocating it.
	buf := b.keys.appendKey(dst, key)
	value, found, err := b.read(buf[:len(dst)], buf[len(dst):])
	return value, found, b.describe(err)
}

func (b *backend) read(dst, key []byte) ([]byte, bool, error) {
	value, lease, err := b.db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, false, nil
	} else if err != nil {
		return dst, false, err
	}
	dst = append(dst, value...)
	err = lease.Close()
	return dst, err == nil, err
}

func (b *backend) Scan(from, to []byte, visit func(key, value []byte) bool) (err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.closed {
		return state.ErrClosed
	}
	bounds := pebble.IterOptions{LowerBound: b.keys.appendKey(nil, from), UpperBound: b.keys.end}
	if to != nil {
		bounds.UpperBound = b.keys.appendKey(nil, to)
	}
	if bytes.Compare(bounds.LowerBound, bounds.UpperBound) >= 0 {
		return nil
	}
	it, err := b.db.pebble.NewIter(&bounds)
	if err != nil {
		return b.describe(err)
	}
	// Deferred because a visit may run a user's function, which may panic. Close returns any error met on the way.
	defer func() { err = b.describe(it.Close()) }()
	for it.First(); it.Valid(); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil || !visit(it.Key()[len(b.keys.prefix):], nonNil(value)) {
			break
		}
	}
	return nil
}

// nonNil keeps an empty value from looking like a tombstone.
func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (b *backend) Apply(changes []state.Change, at state.Checkpoint) error {
	return b.write(at, func(batch *pebble.Batch) (err error) {
		var key []byte
		for _, c := range changes {
			key = b.keys.appendKey(key[:0], c.Key)
			if c.Value == nil {
				err = batch.Delete(key, nil)
			} else {
				err = batch.Set(key, c.Value, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *backend) Reset() error {
	return b.write(state.Checkpoint{}, func(batch *pebble.Batch) error {
		return batch.DeleteRange(b.keys.prefix, b.keys.end, nil)
	})
}

// write commits what fill adds, and the checkpoint, as one batch.
func (b *backend) write(at state.Checkpoint, fill func(*pebble.Batch) error) error {
	if b.closed {
		return state.ErrClosed
	}
	batch := b.db.pebble.NewBatch()
	err := errors.Join(fill(batch), batch.Set(b.keys.checkpoint, encodeCheckpoint(at), nil))
	if err == nil {
		err = b.db.commit(batch)
	}
	if err == nil {
		b.at.Store(&at)
	}
	return b.describe(errors.Join(err, batch.Close()))
}

func (b *backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return nil
}

func (b *backend) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s, in %q: %w", b.name, b.db.path, withRemedy(err))
}
