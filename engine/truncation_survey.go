package engine

import (
	"errors"
	"io/fs"
	"slices"

	"millrace/engine/index"
	"millrace/netio"
)

// maxSurveyed bounds the dropped bytes through which a truncation looks for producers.
const maxSurveyed = 64 << 20

// A survey is the blocking half of a truncation. It touches nothing of the loop's, and
// changes no batch.
type survey struct {
	fs       netio.FS
	dir      string
	leftover string // An empty segment to delete, whose name states the old end.

	end     Offset
	whole   int            // The number of segments that stay as they are.
	search  *segmentSearch // Of the one after those, or nil.
	remnant *segment       // What stays of that one, or nil.
	unsaved []index.Entry  // Its own, which the loop may shift meanwhile.

	dropped []scanner // From the cut on.
	orphans orphans

	reopening     reopening
	aborts        *abortSource // Of the segment that is cut, if it may lose any.
	droppedAborts int
}

func (l *Log) newSurvey(end Offset, restart bool) *survey {
	v := &survey{fs: l.store.dir.fs, dir: l.dir, end: end}
	if s := l.preparer.leftover; s != nil {
		v.leftover = s.stem(l.dir) + segmentSuffix
	}
	if restart || end >= l.end {
		return v
	}
	above := l.segmentsFrom(end)
	s := above[0]
	v.whole, v.orphans = len(l.segments)-len(above), l.producers.orphans(end)
	for _, s := range above {
		v.dropped = append(v.dropped, s.scanner(l.dir))
	}
	if v.reopening = l.newReopening(end); s.base >= end {
		return v
	}
	if s.aborts.end > end {
		v.aborts = new(l.abortSource(s))
	}
	v.search, v.unsaved = l.newSearch(s, func(e index.Entry) bool { return e.Base <= end }), slices.Clone(s.unsaved)
	v.remnant = &segment{
		id: s.id, revision: s.revision, base: s.base, next: s.base, gaps: s.gaps, surplus: true,
		maxTimestamp: noTimestamp, created: s.created, touched: s.touched, lookback: s.lookback, sealed: true,
		finished: true, // A failover should not wait for the sync of an index, which can be rebuilt.
	}
	return v
}

func (v *survey) run() error {
	if err := v.removeLeftover(); err != nil {
		return err
	}
	if err := v.findCut(); err != nil {
		return confine(err)
	}
	if err := v.findTransactions(); err != nil {
		return err
	}
	return v.findOrphans()
}

func (v *survey) findTransactions() (err error) {
	if v.aborts != nil {
		err = v.aborts.each(v.end, func(abort) bool { v.droppedAborts++; return true })
	}
	if err != nil {
		return err
	}
	return v.reopening.history.replay(v.fs, v.reopening.see)
}

func (v *survey) removeLeftover() error {
	if v.leftover == "" {
		return nil
	}
	if err := netio.RemoveFile(v.fs, v.leftover); err != nil {
		return err
	}
	if err := v.fs.SyncDir(v.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// findCut completes the remnant, from the last indexed batch that may stay.
func (v *survey) findCut() (err error) {
	search, r := v.search, v.remnant
	if search == nil {
		return nil
	}
	err = search.open()
	if search.file != nil {
		defer func() { err = errors.Join(err, search.file.Close()) }()
	}
	if err != nil {
		return err
	}
	scan, from := search.scan(), search.indexed[0]
	for r.maxTimestamp = from.Earlier; ; scan.skip() {
		h, err := scan.header()
		if err != nil {
			return err
		}
		if h.NextOffset() > v.end {
			break
		}
		r.maxTimestamp = max(r.maxTimestamp, h.MaxTimestamp())
	}
	r.size, r.next, r.filled = scan.pos, scan.next, scan.next
	v.dropped[0].pos, v.dropped[0].next = scan.pos, scan.next

	entries := search.number
	if from.Start < r.size {
		entries++
	}
	r.saved = min(entries, search.saved)
	r.unsaved, r.lastIndexed = v.unsaved[:entries-r.saved], from.Start
	if r.size == 0 {
		v.remnant = nil
	}
	return nil
}

// findOrphans reads the dropped headers. Damage among them only ends the search.
func (v *survey) findOrphans() error {
	budget := Position(maxSurveyed)
	for i := range v.dropped {
		scan := &v.dropped[i]
		if v.orphans.unseen == 0 {
			break
		}
		err := withFile(v.fs, scan.path, 0, func(f netio.File) error {
			for scan.file = f; scan.pos < scan.size && v.orphans.unseen > 0; scan.skip() {
				h, err := scan.header()
				if err != nil {
					return err
				}
				if v.orphans.see(h); budget < 0 {
					return errEnough
				}
				budget -= Position(min(h.Size(), scanChunk))
			}
			return nil
		})
		if isShortage(err) {
			return err
		} else if err != nil {
			return nil //nolint:nilerr // The orphans that were not seen are forgotten.
		}
	}
	v.orphans.complete = true
	return nil
}
