package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"millrace/engine/format"
	"millrace/engine/journal"
	"millrace/netio"
)

// A logRecovery carries one log from its checkpoint to the end of its files.
type logRecovery struct {
	ledger
	home      *Dir
	dir       string
	clean     bool
	nowMillis int64

	newer      []*segment       // Created after the checkpoint, oldest first.
	garbage    []string         // Files that the checkpoint has given up.
	replayable map[int32]string // The paths of the segments that may have grown.
	// durable is the highest offset below which the log is known to have been
	// durable. A fault below it is damage; one at or above it is a torn write.
	durable  Offset
	damage   error
	unplaced []journal.Found
	vouched  vouchedGaps
}

func newLogRecovery(d *Dir, state ledger, clean bool, now time.Time) (*logRecovery, error) {
	l := &logRecovery{ledger: state, home: d, clean: clean, nowMillis: now.UnixMilli(), replayable: map[int32]string{}}
	l.dir, l.durable = d.join(logsName, logDirName(l.id, l.topic)), max(l.end, l.promised)
	names, err := d.fs.List(l.dir)
	if errors.Is(err, fs.ErrNotExist) && l.nextSegment > 0 {
		l.damage = damagef("its directory is missing")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l.sortFiles(names)
	if err := l.keepDamage(l.checkSegments(names)); err != nil {
		return nil, err
	}
	if l.promised > 0 {
		return l, l.replayUnplaced()
	}
	return l, nil
}

// sortFiles tells newer segments from garbage by their ids. What compaction wrote is
// garbage unless it is listed. Any other file is left alone.
func (l *logRecovery) sortFiles(names []string) {
	listed := map[segmentName]bool{}
	for _, s := range l.segments {
		listed[s.name()] = true
	}
	for _, name := range names {
		suffix := filepath.Ext(name)
		n, ok := parseSegmentName(strings.TrimSuffix(name, suffix))
		switch {
		case !ok || listed[n] || suffix != segmentSuffix && suffix != indexSuffix && suffix != abortsSuffix:
		case n.id < l.nextSegment || n.revision > 0:
			l.garbage = append(l.garbage, filepath.Join(l.dir, name))
		case suffix == segmentSuffix:
			l.newer = append(l.newer, &segment{id: n.id, base: n.base, next: n.base, maxTimestamp: noTimestamp})
		}
	}
	slices.SortFunc(l.newer, func(a, b *segment) int { return cmp.Compare(a.id, b.id) })
	for _, s := range l.tail() {
		l.replayable[s.id] = s.stem(l.dir) + segmentSuffix
	}
}

// tail is the segments that may hold more than the checkpoint knows.
func (l *logRecovery) tail() []*segment {
	if s := l.active(); s != nil && !s.sealed {
		return slices.Concat([]*segment{s}, l.newer)
	}
	return l.newer
}

// replay writes one journal entry back into its segment. It never creates one.
func (l *logRecovery) replay(e journal.Found, files *replayFiles) error {
	l.durable = max(l.durable, e.DurableEnd)
	if l.deleted || e.Next <= l.end {
		return nil
	}
	// Behind a bypassed append that may not have landed, it promises nothing.
	if e.Base <= l.durable {
		l.durable = max(l.durable, e.Next)
	}
	if e.Gaps {
		l.vouched.add(e.Base, e.Next)
	}
	path, ok := l.replayable[e.Segment]
	if !ok && l.damage == nil {
		l.damage = damagef("the segment that holds offset %d is missing", e.Base)
	}
	if l.damage != nil {
		l.setAside(e)
		return nil
	}
	f, err := files.get(path)
	if err == nil && len(e.Payload) > 0 { // If it is damaged, the segment's own copy may still be whole.
		_, err = f.WriteAt(e.Payload, e.Position)
	}
	return l.keepDamage(err)
}

// keepDamage holds on to an error that concerns only this log, and returns any other.
func (l *logRecovery) keepDamage(err error) error {
	if !isDamage(err) {
		return err
	}
	l.damage = cmp.Or(l.damage, err)
	return nil
}

// finish completes the ledger and makes the files agree with it. A damaged log
// keeps the ledger that it came with, so every start finds the damage again.
func (l *logRecovery) finish() error {
	if l.deleted {
		return removeLogDir(l.home.fs, l.dir)
	}
	checkpointed, tail := encodeLedger(&l.ledger), l.tail()
	grown, err := l.scanFiles(tail)
	if err := l.keepDamage(err); err != nil {
		return err
	}
	if l.damage != nil {
		l.ledger = decodeLedger(format.NewReader(checkpointed))
		l.promised = l.durable
		return errors.Join(l.syncReplayed(tail), l.saveUnplaced())
	}
	if l.promised > 0 {
		l.promised, l.garbage = 0, append(l.garbage, l.dir+unplacedSuffix)
	}
	for _, s := range grown {
		if err := withFile(l.home.fs, s.stem(l.dir)+segmentSuffix, 0, func(f netio.File) error { return l.cut(f, s) }); err != nil {
			return err
		}
	}
	return l.tidy()
}

// scanFiles returns the segments that need a cut or a sync. It cuts nothing itself.
func (l *logRecovery) scanFiles(tail []*segment) (grown []*segment, err error) {
	if l.damage != nil {
		return nil, nil
	}
	var fault error // What ended the last scan.
	for _, s := range tail {
		isNew, checkpointed := s.id >= l.nextSegment, s.size
		if isNew {
			// A log rolls only when all before is durable.
			if l.durable = max(l.durable, s.base); s.base != l.end {
				return nil, cmp.Or(fault, damagef("the segment after offset %d starts at %d", l.end, s.base))
			}
			l.push(s)
		}
		if fault, err = l.scan(s); err != nil {
			return nil, err
		}
		// After a crash even a file that looks untouched may hold an unsynced cut.
		if !l.clean || isNew || fault != nil || s.size > checkpointed {
			grown = append(grown, s)
		}
	}
	if l.end < l.durable {
		return nil, cmp.Or(fault, damagef("the log ends at offset %d but was durable up to %d", l.end, l.durable))
	}
	return grown, nil
}

// checkSegments looks for the listed segments among the sorted names. It measures only
// the last, which replay would extend over a hole. A seek measures the others.
func (l *logRecovery) checkSegments(names []string) error {
	for _, s := range l.segments {
		name := s.name().String() + segmentSuffix
		if _, found := slices.BinarySearch(names, name); !found {
			return damagef("%s is missing", name)
		}
	}
	s := l.active()
	if s == nil {
		return nil
	}
	path := s.stem(l.dir) + segmentSuffix
	return withFile(l.home.fs, path, 0, func(f netio.File) error { return checkSize(f, path, s.size) })
}

// scan records the whole batches that follow the known end of s. It returns what
// stopped it short of the end of the file, if anything did.
func (l *logRecovery) scan(s *segment) (fault, err error) {
	path := s.stem(l.dir) + segmentSuffix
	err = withFile(l.home.fs, path, 0, func(f netio.File) error {
		size, err := f.Size()
		scan := &scanner{file: f, path: path, size: Position(size), pos: s.size, next: l.end}
		for err == nil && scan.pos < scan.size {
			err = l.adopt(f, scan)
		}
		if isDamage(err) {
			fault, err = err, nil
		}
		return err
	})
	return fault, err
}

func (l *logRecovery) adopt(f netio.File, scan *scanner) error {
	scan.limit, scan.gaps = l.vouched.around(l.end)
	b, err := scan.checked()
	if err != nil {
		return err
	}
	if b.LeaderEpoch() < l.epochs.latest() { // The CRC does not cover it.
		return scan.damage("falling leader epoch")
	}
	// After a failed sync the cache may hold these bytes as clean, though the disk
	// does not have them. Only writing them again makes the coming sync mean anything.
	if b.NextOffset() > l.durable {
		if _, err := f.WriteAt(b, int64(scan.pos)); err != nil {
			return err
		}
	}
	l.record(b, l.nowMillis)
	scan.skip()
	return nil
}

// cut durably discards what lies past the last whole batch, so that none of it
// can line up with a later append, and syncs what stays.
func (l *logRecovery) cut(f netio.File, s *segment) error {
	size, err := f.Size()
	if err != nil {
		return err
	}
	if torn := size - int64(s.size); torn > 0 {
		l.home.logger.Warn("cut a torn write from the end of a segment", "segment", s.stem(l.dir)+segmentSuffix, "offset", s.next, "bytes", torn)
		if err := f.Truncate(int64(s.size)); err != nil {
			return err
		}
	}
	return f.Sync()
}

// syncReplayed keeps what the journal held for a damaged log, for whoever repairs it.
func (l *logRecovery) syncReplayed(tail []*segment) error {
	for _, s := range tail {
		if err := l.keepDamage(withFile(l.home.fs, s.stem(l.dir)+segmentSuffix, 0, netio.File.Sync)); err != nil {
			return err
		}
	}
	return nil
}

func (l *logRecovery) tidy() error {
	fsys := l.home.fs
	for _, path := range l.garbage {
		if err := netio.RemoveFile(fsys, path); err != nil {
			return err
		}
	}
	for _, s := range l.segments {
		if s.surplus {
			// If this fails, the bytes only take up space until the next try.
			s.surplus = shorten(fsys, s.stem(l.dir)+segmentSuffix, s.size) != nil
		}
	}
	for _, u := range appendIndexUpdates(nil, &l.ledger, l.dir) {
		u.apply(l.home)
		u.applied()
	}
	if len(l.newer) == 0 {
		return nil
	}
	// A killed process may have left the new names only in the cache.
	return errors.Join(fsys.SyncDir(l.dir), fsys.SyncDir(filepath.Dir(l.dir)))
}
