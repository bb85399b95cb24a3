package engine

import (
	"errors"
	"path/filepath"
	"slices"

	"millrace/netio"
)

// Delete takes the log out of service and removes its files. done runs once they
// are durably gone. If the disk refuses, it never runs, and the next start finishes the job.
// Once done has run, Create may use the same id.
func (l *Log) Delete(done func()) {
	l.deleted, l.err, l.removal.done = true, ErrDeleted, done
	l.store.compactor.interrupt()
	l.store.checkpointer.request(l)
}

// removeIfReady removes the files once a checkpoint says that the log is deleted,
// so that replay passes its journal entries by, and its last IO has ended.
func (l *Log) removeIfReady() {
	done := l.removal.done
	if done == nil || !l.recorded.deleted || !l.still() || l.jobs > 0 {
		return
	}
	l.removal.done = nil
	store := l.store
	store.commits.forget(&l.writer)
	for _, s := range l.segments {
		store.files.drop(s)
	}
	var err error
	store.background(netio.Reclaim, func() { err = removeLogDir(store.dir.fs, l.dir) }, func() {
		if isShortage(err) && !store.closing() {
			l.removal.done = done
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
