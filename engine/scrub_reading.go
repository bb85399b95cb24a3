package engine

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"millrace/engine/index"
	"millrace/netio"
)

// A reading checks one segment as the device has it, and then its indexes. Each step is
// one job and one read, whatever size a batch has or claims. Between steps it is the loop's.
type reading struct {
	seg *segment // For the loop only.
	// Damage counts only if the log still has this edition, and the check's start.
	edition int
	batchCheck

	home    *Dir
	stem    string
	base    Offset
	indexed int // Entries.
	aborts  abortSource

	steps   int
	rebuilt int // Index files.
	done    bool
}

// newReading covers what is synced of s, from the log's scrub cursor on.
func (l *Log) newReading(s *segment) *reading {
	r := &reading{
		seg: s, edition: l.edition, batchCheck: batchCheck{start: l.start, epochs: slices.Clone(l.epochs), scan: s.scanner(l.dir)},
		home: l.store.dir, stem: s.stem(l.dir), base: s.base, indexed: s.saved,
	}
	if s.file != nil {
		r.scan.size = s.file.synced
	}
	if s.aborts.saved > 0 {
		r.aborts = l.abortSource(s)
	}
	r.synced, r.scan.pos, r.scan.next = r.scan.size == s.size, l.scrubbed.pos, l.scrubbed.next
	return r
}

// step returns the bytes that it read. Its error is a shortage, or damage.
func (r *reading) step(buf []byte) (read int, err error) {
	fsys := uncachedFS{r.home.fs, buf}
	if r.steps++; r.steps == 1 {
		r.skipDeleted(fsys)
	}
	if r.scan.pos < r.scan.size {
		read, err = r.checkBatches(fsys)
	} else {
		err = r.checkIndexes(fsys)
		r.done = err == nil
	}
	if !isDamage(err) {
		err = confine(err)
	}
	return read, err
}

// skipDeleted begins where a seek to the log's start would, since damage before that harms nobody.
func (r *reading) skipDeleted(fsys uncachedFS) {
	if r.scan.next >= r.start || r.indexed == 0 {
		return
	}
	// Without the index, the headers lead there too.
	_ = withFile(fsys, r.stem+indexSuffix, 0, func(f netio.File) error {
		found, _, err := index.Search(f, r.indexed, 1, func(e index.Entry) bool { return e.Base <= r.start })
		if err == nil && found[0].Start > r.scan.pos {
			r.scan.pos, r.scan.next = found[0].Start, found[0].Base
		}
		return err
	})
}

func (r *reading) checkBatches(fsys uncachedFS) (read int, err error) {
	err = withFile(fsys, r.scan.path, 0, func(f netio.File) error {
		p, err := f.(uncachedFile).view(int64(r.scan.pos+r.read), int64(r.scan.size))
		if read = len(p); err != nil {
			return err
		}
		return r.add(p)
	})
	switch {
	case errors.Is(err, io.EOF):
		err = r.scan.damage("missing bytes")
	case errors.Is(err, fs.ErrNotExist):
		err = damagef("%s is missing", filepath.Base(r.scan.path))
	}
	return read, err
}

// checkIndexes rebuilds what is bad, as the next reader would have to.
func (r *reading) checkIndexes(fsys uncachedFS) error {
	if err := r.renewIf(r.checkIndex(fsys), r.stem+indexSuffix, r.rebuildIndex); err != nil || r.aborts.saved == 0 {
		return err
	}
	all := func(abort) bool { return true }
	file := newAbortFile(fsys, r.stem)
	return r.renewIf(file.read(r.aborts.saved, 0, all), file.path, func() error { return r.aborts.rebuild(all) })
}

func (r *reading) checkIndex(fsys uncachedFS) error {
	const chunk = 4096
	if r.indexed == 0 {
		return nil
	}
	return withFile(fsys, r.stem+indexSuffix, 0, func(f netio.File) (err error) {
		var entries []index.Entry
		for first := 0; first < r.indexed && err == nil; first += chunk {
			entries, err = index.Read(entries[:0], f, first, min(chunk, r.indexed-first))
		}
		return err
	})
}

func (r *reading) rebuildIndex() error {
	search := segmentSearch{dir: r.home, stem: r.stem, start: r.scan, saved: r.indexed, before: func(index.Entry) bool { return false }}
	search.start.pos, search.start.next, search.start.buf, search.start.bufPos = 0, r.base, nil, 0
	return withFile(r.home.fs, r.scan.path, 0, func(f netio.File) error {
		search.file = f
		_, _, err := search.rebuildIndex()
		return err
	})
}

// renewIf removes a faulty file first, since part of an unreadable block cannot be overwritten.
func (r *reading) renewIf(fault error, path string, rebuild func() error) error {
	if fault == nil || isShortage(fault) {
		return fault
	}
	r.home.warnOfIndex(netio.RemoveFile(r.home.fs, path))
	err := rebuild()
	if err == nil {
		r.rebuilt++
		r.home.logger.Info("rebuilt an index", "file", path, "cause", fault)
	}
	return err
}
