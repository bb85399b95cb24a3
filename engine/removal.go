package engine

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"millrace/netio"
)

// removal is what a log has given up, on its way off the disk. Files go only
// once a checkpoint no longer lists them.
type removal struct {
	log     *Log
	dropped []*segment // Since the last checkpoint began.
	done    func()     // From Delete, until the job starts.
	users   int        // The jobs in flight that use the names of the log's files.
}

// Delete takes the log out of service and removes its files. done runs once they
// are durably gone. If the disk refuses, it never runs, and the next start finishes the job.
// Once done has run, Create may use the same id.
func (l *Log) Delete(done func()) {
	l.deleted, l.err, l.removal.done = true, ErrDeleted, done
	l.store.compactor.interrupt()
	l.store.checkpointer.request(l)
}

// finishIfReady removes the files once a checkpoint says that the log is deleted,
// so that replay passes its journal entries by, and its last IO has ended.
func (r *removal) finishIfReady() {
	l, done := r.log, r.done
	if done == nil || !l.recorded.deleted || !l.still() || r.users > 0 {
		return
	}
	r.done = nil
	store := l.store
	store.commits.forget(&l.writer)
	for _, s := range l.segments {
		store.files.drop(s)
	}
	var err error
	store.background(netio.Reclaim, func() { err = removeLogDir(store.dir.fs, l.dir) }, func() {
		if isShortage(err) && !store.closing() {
			r.done = done
			store.checkpointer.request(l) // Its end, or its retry, is the time to try again.
			return
		}
		if err != nil {
			store.cfg.Logger.Warn("could not remove a deleted partition; the next start tries again", "dir", l.dir, "err", err)
			return
		}
		store.logs = slices.DeleteFunc(store.logs, func(other *Log) bool { return other == l })
		done()
	})
}

func removeLogDir(fsys netio.FS, dir string) error {
	if err := errors.Join(netio.RemoveDir(fsys, dir), netio.RemoveFile(fsys, dir+unplacedSuffix)); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(dir))
}

func (r *removal) drop(segments []*segment) { r.dropped = append(r.dropped, segments...) }

// removeSegments deletes segments that a checkpoint has synced and left out.
// Recovery deletes any that a crash or a shortage leaves behind.
func (r *removal) removeSegments(segments []*segment) {
	l := r.log
	var stems []string
	for _, s := range segments {
		if l.store.files.drop(s); s.remnant != nil {
			r.freeSurplus(s.remnant)
		} else {
			stems = append(stems, s.stem(l.dir))
		}
	}
	var err error
	fsys := l.store.dir.fs
	l.background(netio.Reclaim, func() {
		for _, stem := range stems {
			err = errors.Join(err, netio.RemoveFile(fsys, stem+segmentSuffix), removeIndexes(fsys, stem))
		}
	}, func() {
		if err != nil {
			l.absorb("deleting a segment", err)
		}
	})
}

// freeSurplus gives back the space past a remnant, once a checkpoint lists it. What a Range has
// held stays until the next start: the kernel may read it long after the send, and
// shortening a file zeroes the rest of its last page.
func (r *removal) freeSurplus(s *segment) {
	l := r.log
	fsys, path, keep := l.store.dir.fs, s.stem(l.dir)+segmentSuffix, s.size
	if s.lent > s.size {
		keep = math.MaxInt64
	}
	var err error
	l.background(netio.Reclaim, func() { err = shorten(fsys, path, keep) }, func() {
		s.surplus = err != nil || keep > s.size
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // It may have been dropped since.
			l.absorb("shortening a segment", err)
		}
	})
}

// shorten frees what a file holds past a size, and the space allocated past its end.
func shorten(fsys netio.FS, path string, size Position) error {
	return withFile(fsys, path, 0, func(f netio.File) error {
		has, err := f.Size()
		if err != nil {
			return err
		}
		return f.Truncate(min(has, int64(size)))
	})
}
