package engine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"millrace/engine/batch"
)

// windowAborts is how many entries a window takes, besides those that it cannot do without.
const windowAborts = 1024

// An abortWindow is all the aborted transactions that overlap [from, below), by their first offsets.
type abortWindow struct {
	from, below Offset
	aborts      []abort
}

func (w *abortWindow) covers(offset Offset) bool { return w.from <= offset && offset < w.below }

// narrow lowers below, but not past need, until the window is of a bounded size.
func (w *abortWindow) narrow(need Offset) {
	slices.SortFunc(w.aborts, func(a, b abort) int { return cmp.Compare(a.first, b.first) })
	if len(w.aborts) > windowAborts {
		w.below = min(w.below, max(need, w.aborts[windowAborts].first))
		w.aborts = slices.DeleteFunc(w.aborts, func(a abort) bool { return a.first >= w.below })
	}
}

// An abortSearch reads aborted indexes in a job. It touches nothing of the loop's.
type abortSearch struct {
	below   Offset
	sources []abortSource

	// For the loop, to tell whether files may have gone meanwhile.
	edition int
	start   Offset
}

// An abortSource is one segment's index, and the means to rebuild its file.
type abortSource struct {
	abortIndex
	home    *Dir
	file    abortFile
	base    Offset
	history history
}

// newAbortSearch is ready to find the aborts that overlap any part of [from, below).
func (l *Log) newAbortSearch(from, below Offset) *abortSearch {
	search := &abortSearch{below: below, edition: l.edition, start: l.start}
	for s := range l.abortsOver(from, below) {
		search.sources = append(search.sources, l.abortSource(s))
	}
	return search
}

func (l *Log) abortSource(s *segment) abortSource {
	home := l.store.dir
	return abortSource{s.aborts, home, newAbortFile(home.fs, s.stem(l.dir)), s.base, l.history(s.base-s.lookback, s.next)}
}

// outdated reports whether the log has given up a segment since the search was made.
func (s *abortSearch) outdated(l *Log) bool { return s.edition != l.edition || s.start != l.start }

// window starts at from, and reaches need at least, if the search does.
func (s *abortSearch) window(from, need Offset) (abortWindow, error) {
	w, crowded, more := abortWindow{from: from, below: s.below}, 2*windowAborts, true
	for i := 0; i < len(s.sources) && more; i++ {
		if s.sources[i].first >= w.below {
			continue
		}
		err := s.sources[i].each(from, func(a abort) bool {
			if a.overlaps(from, w.below) {
				w.aborts = append(w.aborts, a)
			}
			if len(w.aborts) == crowded {
				w.narrow(need)
				crowded = 2 * max(windowAborts, len(w.aborts))
			}
			more = a.stable < w.below
			return more
		})
		if err != nil {
			return abortWindow{}, err
		}
	}
	w.narrow(need)
	return w, nil
}

// each visits the entries whose markers are at or above from, until visit returns false.
// Its error is a shortage, or damage to the segments themselves.
func (s *abortSource) each(from Offset, visit func(abort) bool) (err error) {
	more := true
	once := func(a abort) bool { // The file, its rebuilding and memory may overlap.
		if more && a.marker >= from {
			from, more = a.marker+1, visit(a)
		}
		return more
	}
	if from < s.cold {
		if err = s.file.read(s.saved, from, once); err != nil && !isShortage(err) {
			s.home.logger.Warn("rebuilding an index of aborted transactions", "file", s.file.path, "cause", err)
			err = s.rebuild(once)
		}
	}
	for _, a := range s.recentFrom(from) {
		if err != nil || !once(a) {
			break
		}
	}
	return err
}

// rebuild makes the file again from the segments, and shows visit every entry. If it cannot
// write them, the next search rebuilds too.
func (s *abortSource) rebuild(visit func(abort) bool) error {
	defer s.home.dropOrphans(strings.TrimSuffix(s.file.path, abortsSuffix))
	var open openSet
	var chunk []abort
	found := 0
	err := s.history.replay(s.home.fs, func(b batch.Batch) bool {
		o, isMarker := open.follow(b)
		if !isMarker || o.commit || o.marker < s.base {
			return true
		}
		a := abort{o.transaction, o.marker, o.stable}
		visit(a)
		if chunk, found = append(chunk, a), found+1; len(chunk) == abortChunk || found == s.saved {
			s.home.warnOfIndex(s.file.write(found-len(chunk), chunk))
			chunk = chunk[:0]
		}
		return found < s.saved
	})
	if err == nil && found < s.saved {
		return damagef("the segment of %s has %d abort markers of %d", filepath.Base(s.file.path), found, s.saved)
	}
	return err
}
