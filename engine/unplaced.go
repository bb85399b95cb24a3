package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"millrace/engine/format"
	"millrace/engine/journal"
	"millrace/netio"
)

// A journal may hold the only copy of records whose segment is missing or short. Recovery
// retires the journal, so it first moves them to a file beside the log's directory.
// Later starts replay that file, and delete it once the log is whole again. The gaps
// that the journal vouched for go there too.
const unplacedSuffix = ".unplaced"

const unplacedMagic format.Magic = "MILLUNPL"

func (l *logRecovery) setAside(e journal.Found) {
	if len(e.Payload) > 0 {
		e.Payload = slices.Clone(e.Payload)
		l.unplaced = append(l.unplaced, e)
	}
}

func (l *logRecovery) saveUnplaced() error {
	if len(l.unplaced) == 0 && len(l.vouched) == 0 {
		return nil
	}
	w := format.Writer(unplacedMagic.Header())
	w.Count(len(l.vouched))
	for _, s := range l.vouched {
		w.Int64(int64(s.base))
		w.Int64(int64(s.next))
	}
	w.Count(len(l.unplaced))
	for _, e := range l.unplaced {
		w.Int32(e.Segment)
		w.Int64(e.Position)
		w.Int64(int64(e.Base))
		w.Int64(int64(e.Next))
		w.Text(string(e.Payload))
	}
	return netio.ReplaceFile(l.home.fs, l.dir+unplacedSuffix, format.Seal(w))
}

// replayUnplaced is for a log that the last start found damaged.
func (l *logRecovery) replayUnplaced() (err error) {
	file, err := netio.ReadFile(l.home.fs, l.dir+unplacedSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	r, err := unplacedMagic.Unseal(file)
	if err != nil {
		return l.keepDamage(fmt.Errorf("%s is %w", l.dir+unplacedSuffix, err))
	}
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		l.vouched.add(Offset(r.Int64()), Offset(r.Int64()))
	}
	segments := replayFiles{fs: l.home.fs}
	for n := r.Count(); n > 0 && err == nil; n-- {
		e := journal.Entry{Segment: r.Int32(), Position: r.Int64(), Base: Offset(r.Int64()), Next: Offset(r.Int64())}
		err = l.replay(journal.Found{Entry: e, Payload: []byte(r.Text())}, &segments)
	}
	return errors.Join(err, segments.close())
}
