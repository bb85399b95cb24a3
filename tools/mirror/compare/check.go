package compare

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"millrace/engine/batch"
)

// maxWalks bounds how often a compacted partition is read for a difference that keeps moving.
const maxWalks = 4

// The retentions that are not a time.
const (
	Forever = math.MaxInt64
	Unsure  = math.MinInt64 // The log's size decides.
)

// A Pair is a partition on both sides, and what each may have removed by itself.
type Pair struct {
	Source, Target Log
	From, End      batch.Offset // End is not included, and both logs have reached it.
	Compacted      bool
	// RetentionMillis is the age up to which the target keeps every record.
	RetentionMillis int64
	// MaxKeys bounds the keys that await a verdict. With more, the logs are read again for each lot.
	MaxKeys int
	// Progress, if set, hears of the offset reached.
	Progress func(batch.Offset)
}

// A Difference is something that neither retention nor compaction explains.
type Difference struct {
	Offset batch.Offset `json:"offset"` // -1 if it concerns the whole partition.
	What   string       `json:"what"`
}

func (d *Difference) Error() string {
	if d.Offset < 0 {
		return d.What
	}
	return fmt.Sprintf("at offset %d, %s", d.Offset, d.What)
}

// A Result counts the records that were found equal, and has the first difference, if any.
type Result struct {
	Records    int64
	Difference *Difference
}

// Check compares offsets, keys, values, headers, timestamps and the outcomes of transactions.
func Check(ctx context.Context, p Pair) (Result, error) {
	var previous *Difference
	for walks := 1; ; walks++ {
		w := &walk{Pair: p, source: newSide("source", p.Source, p), target: newSide("target", p.Target, p), doubts: doubts{}}
		err := w.run(ctx)
		found, differs := errors.AsType[*Difference](err)
		if !differs {
			return Result{Records: w.equal}, err
		}
		// A log that is compacted while it is read shows a state that it never had, but not twice.
		if !p.Compacted || walks == maxWalks || previous != nil && *previous == *found {
			return Result{w.equal, found}, nil
		}
		previous = found
	}
}

// A side is a cursor that can step through a batch's records.
type side struct {
	cursor
	name    string
	current batch.Batch
	rest    []batch.Record // What is left of current, once it is decoded.
	open    map[int64]bool // The producers with records that no marker has yet followed.
}

func newSide(name string, log Log, p Pair) *side {
	return &side{cursor: cursor{log: log, next: p.From, end: p.End}, name: name, open: map[int64]bool{}}
}

// load makes current the batch of the next record, or nil.
func (s *side) load(ctx context.Context) (err error) {
	if len(s.rest) == 0 {
		s.current, err = s.peek(ctx)
	}
	return err
}

// head returns the next record, whose offset is beyond if there is none.
func (s *side) head() (e entry, err error) {
	if len(s.rest) == 0 && s.current != nil {
		s.rest, err = s.records(s.current)
	}
	if len(s.rest) == 0 {
		return entry{Record: batch.Record{Offset: beyond}}, err
	}
	return entry{s.rest[0], s.current}, nil
}

func (s *side) step() {
	if s.rest = s.rest[1:]; len(s.rest) == 0 {
		s.leaveBatch()
	}
}

func (s *side) leaveBatch() {
	if b := s.current; b.Control() {
		delete(s.open, b.ProducerID())
	} else if b.Transactional() {
		s.open[b.ProducerID()] = true
	}
	s.pop()
}

// A walk merges both logs by offset. It ends with a *Difference as its error.
type walk struct {
	Pair
	source, target *side
	doubts         doubts
	equal          int64
}

func (w *walk) run(ctx context.Context) error {
	for {
		if err := errors.Join(w.source.load(ctx), w.target.load(ctx)); err != nil {
			return err
		}
		if w.source.current == nil && w.target.current == nil {
			return w.doubts.settle(ctx, w.Pair)
		}
		err := w.advance()
		if _, differs := errors.AsType[*Difference](err); differs || err == nil && len(w.doubts) >= w.MaxKeys {
			if earlier := w.doubts.settle(ctx, w.Pair); earlier != nil {
				return earlier
			}
		}
		if err != nil {
			return err
		}
	}
}

// advance passes a batch if its bytes are the same, and otherwise one offset.
func (w *walk) advance() error {
	s, t := w.source, w.target
	if w.Progress != nil && len(s.rest) == 0 && s.current != nil {
		w.Progress(s.current.BaseOffset())
	}
	if len(s.rest)+len(t.rest) == 0 && s.current != nil && t.current != nil && identical(s.current, t.current) {
		w.count(s.current, s.current.Count())
		s.leaveBatch()
		t.leaveBatch()
		return nil
	}
	ours, sourceErr := s.head()
	theirs, targetErr := t.head()
	switch {
	case sourceErr != nil || targetErr != nil:
		return errors.Join(sourceErr, targetErr)
	case ours.Offset < theirs.Offset:
		defer s.step()
		return w.lacking(t, ours)
	case ours.Offset > theirs.Offset:
		defer t.step()
		return w.lacking(s, theirs)
	}
	if what := contrast(ours, theirs); what != "" {
		return &Difference{ours.Offset, what}
	}
	w.count(ours.in, 1)
	s.step()
	t.step()
	return nil
}

func (w *walk) count(b batch.Batch, records int32) {
	if !b.Control() {
		w.equal += int64(records)
	}
}

// lacking judges an entry that only the other side has.
func (w *walk) lacking(s *side, e entry) error {
	switch {
	case e.Offset < w.From || e.Offset >= w.End:
	case e.Offset < s.start && (s == w.source || e.in.Control() || time.Now().UnixMilli()-e.Timestamp >= w.RetentionMillis):
	case e.Offset < s.start && !w.Compacted:
		return &Difference{e.Offset, fmt.Sprintf("the target lacks %s: its log starts at %d, which its retention does not explain", e.role(), s.start)}
	case !w.Compacted || e.in.Control() && s.open[e.in.ProducerID()]:
		return &Difference{e.Offset, fmt.Sprintf("the %s lacks %s", s.name, e.role())}
	case !e.in.Control() && e.Key != nil:
		w.doubts.add(e.Key)
	}
	return nil
}
