package engine

import (
	"errors"
	"sort"

	"millrace/engine/batch"
	"millrace/engine/index"
	"millrace/netio"
)

// A Cursor holds up to cursorDense consecutive batches, which serve small
// fetches, and then up to cursorSparse index entries, which serve large ones.
const (
	cursorDense  = 32
	cursorSparse = 96
)

// A segmentSearch is the blocking half of a seek. It touches nothing of the loop's.
type segmentSearch struct {
	dir         *Dir
	stem        string
	file        netio.File
	start       scanner // At the first batch, and as long as the file is written.
	saved       int     // The number of entries that the index file should have.
	maxInflated int
	blemished   bool // The segment has known damage, so a look ahead may be cut short.

	before  func(index.Entry) bool
	indexed []index.Entry // The entry to start from, and some after it.
	number  int           // Of that entry.
}

// open opens the segment and consults the index file, unless those are given.
func (s *segmentSearch) open() (err error) {
	if s.file == nil {
		if s.file, err = s.dir.fs.Open(s.start.path, 0); err != nil {
			return err
		}
		if err := checkSize(s.file, s.start.path, s.start.size); err != nil {
			return err
		}
	}
	if s.indexed != nil || s.saved == 0 {
		return nil
	}
	if s.indexed, s.number, err = s.searchIndex(); err != nil && !isShortage(err) {
		s.indexed, s.number, err = s.rebuildIndex()
	}
	return err
}

func (s *segmentSearch) searchIndex() (_ []index.Entry, first int, err error) {
	f, err := s.dir.fs.Open(s.stem+indexSuffix, 0)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	return index.Search(f, s.saved, cursorSparse, s.before)
}

// rebuildIndex makes the index again from the segment, and answers as searchIndex would.
func (s *segmentSearch) rebuildIndex() (_ []index.Entry, first int, err error) {
	rebuilt := segment{next: s.start.next, maxTimestamp: noTimestamp}
	for scan := s.scan(); len(rebuilt.unsaved) < s.saved; scan.skip() {
		header, err := scan.header()
		if err != nil {
			return nil, 0, err
		}
		rebuilt.record(header, 0)
	}
	entries := rebuilt.unsaved
	indexUpdate{stem: s.stem, entries: entries}.apply(s.dir)
	s.dir.dropOrphans(s.stem)
	first = max(0, sort.Search(len(entries), func(i int) bool { return !s.before(entries[i]) })-1)
	return entries[first:min(first+cursorSparse, len(entries))], first, nil
}

func (s *segmentSearch) scan() *scanner {
	scan := new(s.start)
	scan.file = s.file
	if len(s.indexed) > 0 {
		scan.pos, scan.next = s.indexed[0].Start, s.indexed[0].Base
	}
	return scan
}

// batchesFrom returns the contents of a Cursor, from the batch that holds offset.
func (s *segmentSearch) batchesFrom(offset Offset) ([]index.Entry, error) {
	var found []index.Entry
	scan := s.scan()
	for len(found) == 0 || len(found) < cursorDense && scan.pos < min(scan.size, found[0].Start+index.Interval) {
		h, err := scan.header()
		if err != nil && s.blemished && len(found) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		if h.NextOffset() > offset {
			found = append(found, index.Entry{Base: scan.next, Next: h.NextOffset(), Start: scan.pos, End: scan.pos + Position(h.Size())})
		}
		scan.skip()
	}
	for _, e := range s.indexed {
		if e.Start >= scan.pos {
			found = append(found, e)
		}
	}
	return found, nil
}

func (s *segmentSearch) firstAtTime(timestamp int64, from, below Offset) (*Match, error) {
	var checker batch.Checker
	for scan := s.scan(); scan.next < min(below, scan.limit); scan.skip() {
		h, err := scan.header()
		if err != nil {
			return nil, err
		}
		if h.Count() == 0 || h.MaxTimestamp() < timestamp || h.NextOffset() <= from {
			continue
		}
		b, err := scan.whole()
		if err != nil {
			return nil, err
		}
		offset, at, found, err := checker.FindTime(b, timestamp, from, s.maxInflated)
		if err != nil {
			// It passed its checksum, so the limit on inflating has been lowered since.
			// Its first record is early rather than late, and skips nothing.
			return &Match{max(from, b.BaseOffset()), min(b.FirstTimestamp(), b.MaxTimestamp())}, nil
		}
		if found {
			return &Match{offset, at}, nil
		}
	}
	return nil, nil
}
