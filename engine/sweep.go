package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"millrace/engine/batch"
	"millrace/engine/index"
	"millrace/netio"
)

// trustedLength is the largest batch that a sweep loads on the word of its length field.
const trustedLength = 4 << 20

// A Swept is a batch that has passed every check. It is valid until the visitor returns.
type Swept struct {
	batch.Batch
	Path     string
	Position Position

	extent *extent
}

// A Visitor is shown a log's batches and what is amiss between them, in order. Either
// function may be nil, and an error from one ends the sweep.
type Visitor struct {
	Batch   func(Swept) error
	Finding func(Finding) error
}

// A sweep reads all that is sound in a log, and goes on after damage.
type sweep struct {
	log   *InspectedLog
	visit Visitor
	// Where the last sound batch ended, or -1, and its epoch.
	sound Offset
	epoch batch.Epoch

	// These concern the segment at hand.
	x        *extent
	scan     scanner
	anchors  []place
	loss     *Finding // Open until the next sound batch says how far it goes.
	disputed Position // A batch whose offsets contradict those of the one before it.
	chained  Position // The headers are known to follow one another up to here.
}

// Sweep checks every batch of the segments that reach past from. It leaves out those
// that end at or below the log's start.
func (l *InspectedLog) Sweep(from Offset, visit Visitor) error {
	s := sweep{log: l, visit: visit, sound: -1, epoch: NoEpoch}
	for i := range l.extents {
		if x := &l.extents[i]; x.limit > from || x.size == 0 {
			if err := s.segment(x); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) segment(x *extent) (err error) {
	s.x, s.loss, s.disputed, s.chained = x, nil, -1, 0
	s.scan = scanner{path: x.path, next: max(x.base, s.sound), buf: s.scan.buf[:0]}
	if x.id < 0 {
		return s.finish("a segment is missing")
	}
	f, err := s.log.recovery.home.fs.Open(x.path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return s.finish(filepath.Base(x.path) + " is missing")
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return err
	}
	if s.scan.file, s.scan.size = f, Position(size); !x.open {
		s.scan.size = min(x.size, s.scan.size)
	}
	if err := s.loadAnchors(); err != nil {
		return err
	}
	if err := s.batches(); err != nil {
		return err
	}
	if err := s.finish(fmt.Sprintf("%s ends early, at byte %d", filepath.Base(x.path), size)); err != nil {
		return err
	}
	if x.torn && !x.open && Position(size) > x.size {
		return s.reportTorn(x.size, Position(size))
	}
	return nil
}

func (s *sweep) batches() error {
	for scan := &s.scan; scan.pos < scan.size && scan.next < s.x.limit; {
		b, err := s.check()
		switch {
		case err == nil:
			err = s.accept(b)
		case isDamage(err):
			err = s.passOver(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expect sets a scanner's rules for the batch at its place.
func (s *sweep) expect(scan *scanner) {
	scan.limit, scan.gaps = s.x.limit, s.x.gaps || s.log.Unlisted
	if scan.pos >= s.x.size && !s.log.Unlisted {
		scan.limit, scan.gaps = s.log.recovery.vouched.around(scan.next)
		scan.limit = min(scan.limit, s.x.limit)
	}
}

// check returns the batch at the scanner's place. Besides its CRC, that takes the two fields
// which the CRC omits: the base offset and the leader epoch.
func (s *sweep) check() (batch.Batch, error) {
	scan := &s.scan
	s.expect(scan)
	h, err := scan.header()
	switch {
	case err != nil:
		return nil, err
	case h.BaseOffset() < max(0, s.sound) || scan.pos == s.disputed || s.outOfPlace(h):
		return nil, scan.damage("batch out of sequence")
	case s.wrongEpoch(h):
		return nil, scan.damage("wrong leader epoch")
	case h.Size() > trustedLength && !s.sumHolds(h.Checksum(), scan.pos+batch.HeaderSize, scan.pos+Position(h.Size())):
		return nil, scan.damage("bad checksum")
	}
	return scan.whole()
}

// outOfPlace judges a batch that follows a gap by what comes after it. If it and the next
// overlap, and either could be right, neither is trusted.
func (s *sweep) outOfPlace(h batch.Batch) bool {
	if h.BaseOffset() == s.scan.next {
		return false
	}
	end := s.scan.pos + Position(h.Size())
	if a := s.anchorAfter(s.scan.pos); a.offset != unknownOffset && (h.NextOffset() > a.offset || end == a.pos && h.NextOffset() != a.offset) {
		return true
	}
	if next := s.headerAt(end); batch.Plausible(next) && next.BaseOffset() >= s.scan.next && next.BaseOffset() < h.NextOffset() {
		s.disputed = end
		return true
	}
	return false
}

func (s *sweep) wrongEpoch(h batch.Batch) bool {
	r, epoch := s.log.recovery, h.LeaderEpoch()
	if last := h.NextOffset() - 1; last < r.end {
		return last >= r.start && epoch != r.epochs.below(last+1).latest()
	}
	least := max(s.epoch, r.epochs.latest())
	if epoch <= least {
		return epoch < least
	}
	next := s.headerAt(s.scan.pos + Position(h.Size()))
	return batch.Plausible(next) && next.LeaderEpoch() >= least && next.LeaderEpoch() < epoch
}

func (s *sweep) accept(b batch.Batch) error {
	if err := s.closeLoss(b.BaseOffset()); err != nil {
		return err
	}
	swept := Swept{b, s.x.path, s.scan.pos, s.x}
	s.scan.skip()
	if s.sound = b.NextOffset(); s.sound <= s.log.recovery.start {
		return nil
	}
	if s.epoch = b.LeaderEpoch(); s.visit.Batch == nil {
		return nil
	}
	return s.visit.Batch(swept)
}

// passOver moves on from a bad batch. As in recovery, one at or past the durable end is a torn
// write, and ends the log. Without a checkpoint that is known only if nothing sound follows.
func (s *sweep) passOver(cause error) error {
	scan := &s.scan
	resumed := place{scan.size, unknownOffset}
	mayBeTorn := s.x.limit == math.MaxInt64 && scan.next >= s.x.end
	if !mayBeTorn || s.log.Unlisted {
		resumed = s.resume()
	}
	if bad := scan.pos; mayBeTorn && s.loss == nil && resumed.offset == unknownOffset {
		scan.pos = scan.size
		return s.reportTorn(bad, scan.size)
	}
	s.openLoss(cause.Error())
	if scan.pos = resumed.pos; resumed.offset != unknownOffset {
		scan.next = resumed.offset
	}
	return nil
}

func (s *sweep) openLoss(cause string) {
	if s.loss == nil {
		s.loss = &Finding{Severity: Damage, Path: s.x.path, Cause: cause, Position: s.scan.pos, From: s.scan.next}
	}
}

func (s *sweep) closeLoss(below Offset) error {
	if s.loss == nil {
		return nil
	}
	f := *s.loss
	s.loss = nil
	f.Bytes, f.From = s.scan.pos-f.Position, max(f.From, s.log.recovery.start)
	f.Below = max(f.From, below)
	return s.report(f)
}

// finish accounts for the offsets that the segment should have reached.
func (s *sweep) finish(cause string) error {
	if s.scan.next < s.x.end {
		s.openLoss(cause)
	}
	s.scan.pos = max(s.scan.pos, s.x.size)
	return s.closeLoss(max(s.x.end, s.scan.next))
}

func (s *sweep) reportTorn(from, to Position) error {
	cause := fmt.Sprintf("the write from offset %d on is unfinished, and a start cuts it", s.scan.next)
	if s.log.Unlisted {
		cause = fmt.Sprintf("no sound batch is left from offset %d on; only a checkpoint can tell whether one was durable", s.scan.next)
	}
	return s.report(Finding{Severity: Torn, Path: s.x.path, Cause: cause, Position: from, Bytes: to - from})
}

func (s *sweep) report(f Finding) error {
	if s.visit.Finding == nil {
		return nil
	}
	return s.visit.Finding(f)
}

// loadAnchors gathers the places that a checksum other than a batch's vouches for.
func (s *sweep) loadAnchors() error {
	x := s.x
	s.anchors = append(append(s.anchors[:0], place{x.size, x.next}), s.log.anchors[x.id]...)
	path, sound := strings.TrimSuffix(x.path, segmentSuffix)+indexSuffix, 0
	err := readIndex(s.log.recovery.home.fs, path, int(s.scan.size/index.Interval)+1, func(number int, e index.Entry, bad error) error {
		if bad == nil && e.Base >= x.base && e.Next <= x.limit {
			s.anchors = append(s.anchors, place{e.Start, e.Base}, place{e.End, e.Next})
			if number < x.saved {
				sound++
			}
		}
		return nil
	})
	if err != nil && !isDamage(err) {
		return err
	}
	slices.SortFunc(s.anchors, func(a, b place) int { return cmp.Compare(a.pos, b.pos) })
	if sound < x.saved && s.scan.size >= x.size {
		return s.report(Finding{Path: path, Cause: "entries are missing or bad; the node rebuilds it when it needs them"})
	}
	return nil
}

// anchorAfter returns the first anchor past pos, or the end of the file.
func (s *sweep) anchorAfter(pos Position) place {
	for _, a := range s.anchors[sort.Search(len(s.anchors), func(i int) bool { return s.anchors[i].pos > pos }):] {
		if a.pos > s.scan.size {
			break
		}
		if a.offset >= s.sound {
			return a
		}
	}
	return place{s.scan.size, unknownOffset}
}

// readIndex visits each of the first entries of an index, sound or not, as far as the file goes.
func readIndex(fsys netio.FS, path string, most int, visit func(number int, e index.Entry, bad error) error) error {
	return withFile(fsys, path, 0, func(f netio.File) error {
		size, err := f.Size()
		for number := 0; err == nil && number < min(most, index.Count(size)); number++ {
			var entry [1]index.Entry
			if _, err = index.Read(entry[:0], f, number, 1); err == nil || isDamage(err) {
				err = visit(number, entry[0], err)
			}
		}
		return err
	})
}

// CheckAborts returns a Finding for each aborts file that the node would have to rebuild.
func (l *InspectedLog) CheckAborts() (findings []Finding) {
	for _, s := range l.recovery.segments {
		if err := l.eachAbort(s, 0, func(abort) bool { return true }); err != nil {
			findings = append(findings, Finding{Path: s.stem(l.Dir) + abortsSuffix, Cause: "entries are missing or bad; the node rebuilds it when it needs them"})
		}
	}
	return findings
}

// eachAbort visits the entries whose markers are at or above from, until visit returns false.
func (l *InspectedLog) eachAbort(s *segment, from Offset, visit func(abort) bool) (err error) {
	more := true
	if s.aborts.saved > 0 {
		err = newAbortFile(l.recovery.home.fs, s.stem(l.Dir)).read(s.aborts.saved, from, func(a abort) bool {
			more = visit(a)
			return more
		})
	}
	for _, a := range s.aborts.unsaved() {
		if err == nil && more && a.marker >= from {
			more = visit(a)
		}
	}
	return err
}
