package engine

import (
	"errors"
	"io/fs"
	"slices"

	"millrace/engine/index"
	"millrace/netio"
)

// An indexUpdate is the file work that one segment is owed: entries to write in its two
// indexes and, once it is sealed, its last rites. Only synced batches are indexed,
// so an entry on disk never outlives its batch.
type indexUpdate struct {
	seg     *segment // For the loop only.
	stem    string
	first   int
	entries []index.Entry
	finish  bool
	size    Position

	firstAbort int
	aborts     []abort
}

func appendIndexUpdates(updates []indexUpdate, l *ledger, dir string) []indexUpdate {
	for _, s := range l.segments {
		if finish, aborts := s.sealed && !s.finished, s.aborts.unsaved(); !l.deleted && (finish || len(s.unsaved)+len(aborts) > 0) {
			updates = append(updates, indexUpdate{s, s.stem(dir), s.saved, s.unsaved, finish, s.size, s.aborts.saved, aborts})
		}
	}
	return updates
}

// apply runs in a job. It may fail: an index is rebuilt when it is missed.
func (u indexUpdate) apply(d *Dir) {
	if u.finish {
		d.warnOfIndex(u.trim(d.fs))
	}
	if d.reserve.lent.Load() { // That space is for checkpoints and metadata.
		return
	}
	if u.finish || len(u.entries) > 0 {
		d.warnOfIndex(u.write(d.fs))
	}
	d.warnOfIndex(newAbortFile(d.fs, u.stem).write(u.firstAbort, u.aborts))
}

func removeIndexes(fsys netio.FS, stem string) error {
	return errors.Join(netio.RemoveFile(fsys, stem+indexSuffix), netio.RemoveFile(fsys, stem+abortsSuffix))
}

// dropOrphans follows a reader's rebuilding of an index, during which the segment may have been
// deleted. A segment goes before its indexes, so if it is still there, whoever deletes it takes them too.
func (d *Dir) dropOrphans(stem string) {
	if err := withFile(d.fs, stem+segmentSuffix, 0, func(netio.File) error { return nil }); errors.Is(err, fs.ErrNotExist) {
		d.warnOfIndex(removeIndexes(d.fs, stem))
	}
}

func (d *Dir) warnOfIndex(err error) {
	if err != nil && !isShortage(err) && !isDamage(err) {
		d.logger.Warn("could not write an index", "err", err)
	}
}

func (u indexUpdate) write(fsys netio.FS) error {
	return withFile(fsys, u.stem+indexSuffix, netio.Create, func(f netio.File) error {
		if err := index.Write(f, u.first, u.entries); err != nil || !u.finish {
			return err
		}
		return f.Sync()
	})
}

// trim frees the space that was allocated past the last batch.
func (u indexUpdate) trim(fsys netio.FS) error {
	return withFile(fsys, u.stem+segmentSuffix, 0, func(f netio.File) error {
		if size, err := f.Size(); err != nil || size != int64(u.size) {
			return err
		}
		return f.Truncate(int64(u.size))
	})
}

// applied runs on the loop afterwards.
func (u indexUpdate) applied() {
	u.seg.saved += len(u.entries)
	u.seg.unsaved = slices.Delete(u.seg.unsaved, 0, len(u.entries))
	if u.finish {
		u.seg.finished, u.seg.unsaved = true, nil
	}
	if u.seg.finished {
		u.seg.aborts.noteSaved(len(u.aborts), 0)
	} else {
		u.seg.aborts.noteSaved(len(u.aborts), keptAborts)
	}
}

func withFile(fsys netio.FS, path string, mode netio.OpenMode, use func(netio.File) error) error {
	f, err := fsys.Open(path, mode)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}
