package ondisk

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"millrace/streams/internal/state"
)

const (
	cacheSize    = 64 << 20 // Pebble takes the memtables out of it.
	memTableSize = 4 << 20

	remedy = "delete the directory, and the next start rebuilds it from the changelogs"
)

// A database holds every store of an instance, so that memory does not grow with their number.
//
// Writes are never synced. A power cut takes whole batches off the end of
// Pebble's log, checkpoints included, and the changelogs supply them again.
type database struct {
	path   string
	pebble *pebble.DB
	lock   *pebble.Lock
	files  *failsafe
}

// openDatabase takes over the lock if it succeeds.
func openDatabase(files vfs.FS, path string, lock *pebble.Lock) (*database, error) {
	db := &database{path: path, lock: lock, files: newFailsafe(files)}
	opts := &pebble.Options{
		FS:   db.files,
		Lock: lock,
		// Named, so that a newer Pebble does not change the files by itself.
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		CacheSize:             cacheSize,
		MemTableSize:          memTableSize,
		MaxOpenFiles:          500,
		FlushDelayDeleteRange: 10 * time.Second,
		Logger:                logger{path},
		EventListener: &pebble.EventListener{
			BackgroundError: db.files.fail,
			// The read that found it returns an error. Pebble's default is to exit.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Deeper levels inherit it.
	var err error
	if db.pebble, err = pebble.Open(path, opts); err != nil {
		return nil, withRemedy(err)
	}
	if err := db.files.err(); err != nil {
		return nil, errors.Join(withRemedy(err), db.pebble.Close())
	}
	return db, nil
}

func (db *database) Open(store string, partition int32) (state.Backend, error) {
	b := &backend{db: db, name: fmt.Sprintf("%q, partition %d", store, partition), keys: newKeyspace(store, partition)}
	if err := b.loadCheckpoint(); err != nil {
		return nil, b.describe(err)
	}
	return b, nil
}

func (db *database) Close() error {
	if err := errors.Join(db.pebble.Close(), db.lock.Close()); err != nil {
		return fmt.Errorf("closing the state in %q: %w", db.path, err)
	}
	return nil
}

// commit refuses once a write has failed, or background work, which Pebble would retry for ever.
func (db *database) commit(batch *pebble.Batch) error {
	if err := db.files.err(); err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

func withRemedy(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; nothing is lost, so make room and start again", err)
	}
	return fmt.Errorf("%w; if the files are damaged, %s", err, remedy)
}

// A logger keeps Pebble off the application's standard error. Failures come back as errors.
type logger struct{ path string }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

// Fatalf must not return.
func (l logger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("state in %q: %s", l.path, fmt.Sprintf(format, args...)))
}
