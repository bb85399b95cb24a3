// Package ondisk keeps an application's state in Pebble, so that it may outgrow
// memory, and so that a restart reads only the end of each changelog:
//
//	app := streams.New(streams.Config{ID: "stock", Storage: ondisk.Dir("/var/lib/stock")})
//
// The files are a copy of the changelog topics. Deleting them while the instance
// is stopped loses nothing, and neither does a crash or a power cut.
package ondisk

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"millrace/streams"
	"millrace/streams/internal/state"
)

// Dir keeps state in path/ID.state, which Run creates for its user alone.
// Applications may share a path, but two instances of one may not.
//
// All of an instance's stores share 64 MiB of cache and write buffers.
// After a failed write, as on a full disk, Run returns an error.
func Dir(path string) streams.Storage { return directory(path) }

type directory string

func (d directory) Open(app string) (state.Instance, error) {
	if d == "" {
		return nil, errors.New("ondisk.Dir was given an empty path; name a directory for the state")
	}
	path := filepath.Join(string(d), url.QueryEscape(app)+".state")
	db, err := openDirectory(path)
	if err != nil {
		return nil, fmt.Errorf("state in %q: %w", path, err)
	}
	return db, nil
}

func openDirectory(path string) (*database, error) {
	path, err := makeDirectory(path)
	if err != nil {
		return nil, err
	}
	lock, err := lockDirectory(path)
	if err != nil {
		return nil, err
	}
	if err := settleFormat(path); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	db, err := openDatabase(vfs.Default, path, lock)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return db, nil
}

// makeDirectory returns the directory's one true name, since within a process Pebble locks by name.
func makeDirectory(path string) (string, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func lockDirectory(path string) (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(path, vfs.Default)
	if _, unopened := errors.AsType[*fs.PathError](err); err == nil || unopened {
		return lock, err
	}
	return nil, fmt.Errorf("another instance is using it (%w); give each instance a directory of its own", err)
}
