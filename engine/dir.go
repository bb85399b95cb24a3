package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"millrace/engine/format"
	"millrace/netio"
)

// A Dir is one locked data directory. Its methods may be called from any thread.
type Dir struct {
	path     string
	fs       netio.FS
	logger   *slog.Logger
	lock     netio.File
	id       [16]byte // Of the identity, which a job may be rewriting.
	identity identity
	storage  *Storage
	stores   []*Store // By shard.
	// unusable is why it could not be opened. Then it has no stores.
	unusable error

	prospects prospects
	measuring bool // For the first shard's loop.

	failure atomic.Pointer[error]
	reserve reserve
}

// ID is random, and made when the directory is formatted.
func (d *Dir) ID() [16]byte { return d.id }

// Path is the directory as it was configured.
func (d *Dir) Path() string { return d.path }

// Space is the free and total bytes of the directory's filesystem. It belongs in a job.
func (d *Dir) Space() (free, total int64, err error) {
	if d.unusable != nil { // What is at its path may be another filesystem.
		return 0, 0, d.Err()
	}
	return d.fs.Space(d.path)
}

// Err is the failure that took the directory offline, or nil.
func (d *Dir) Err() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail takes the directory offline until the next start. There is no retry: once
// a sync has failed, Linux may drop the pages and let the next one succeed.
func (d *Dir) fail(doing string, cause error) {
	err := fmt.Errorf("data directory %s is offline: %s: %w. Every acknowledged record was on disk; check the device, then restart", d.path, doing, cause)
	if !d.failure.CompareAndSwap(nil, &err) {
		return
	}
	d.logger.Error("disk failure", "err", err)
	for _, s := range d.stores {
		if loop := s.running.Load(); loop != nil {
			loop.Post(&s.failure)
		}
	}
}

// leaveOffline is fail for a directory that a start cannot open.
func (d *Dir) leaveOffline(cause error) {
	d.unusable = cause
	d.failure.Store(new(fmt.Errorf("data directory %s is offline: %w", d.path, cause)))
	d.logger.Error("starting without a disk; restart once it is back, or run \"millrace disk replace\" or \"millrace disk retire\"", "err", d.Err())
}

// isDiskFault reports whether the error of opening a directory lies with its disk or its
// files, rather than with how the node was started.
func isDiskFault(err error) bool {
	return !isShortage(err) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errLocked) && !errors.Is(err, format.ErrNewer)
}

func (d *Dir) join(names ...string) string { return filepath.Join(d.path, filepath.Join(names...)) }
