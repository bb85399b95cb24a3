package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

const (
	oneBatch    = 1 // As a fetch's limit: the first batch comes whole whatever its size.
	maxInflated = 256 << 20
)

var (
	errUncommitted = errors.New("the leader has yet to commit what was copied")
	errWithheld    = errors.New("the leader sends no records below its high watermark")
)

// resume finds where the target's log ends, and makes sure that the source's goes on from there.
func (s *stream) resume() error {
	probe, err := s.mirror.Target.Append(s.ctx, s.to, 0, false, nil)
	if err != nil {
		return appendFailure(err)
	}
	s.end, s.next = probe.End, probe.End
	var last batch.Batch
	if probe.End > probe.Start {
		if last, err = s.lastBatch(s.mirror.Target, s.to); err != nil {
			return err
		}
	}
	s.blank = s.end == 0 || s.end == 1 && probe.Start == 0 && (last == nil || last.Count() == 0)
	if err := s.checkEpoch(); err != nil {
		return err
	}
	s.noteEnd(last)
	ahead, err := s.lookAhead()
	if err == nil && last != nil && s.end > ahead.Start {
		err = s.checkLast(last)
	}
	if err == nil {
		err = s.bridge(ahead)
	}
	s.fetched, s.behind = time.Now(), ahead.HighWatermark > s.next
	return err
}

func (s *stream) noteEnd(last batch.Batch) {
	s.update(func(p *progress) {
		if p.end != s.end {
			p.end, p.epoch = s.end, -1
		}
		if last != nil {
			p.newest = timeOf(last.MaxTimestamp())
		}
		if s.blank {
			p.whole = time.Now()
		} else if p.steps == 0 && p.newest.After(p.whole) && p.newest.Before(time.Now()) {
			p.whole = p.newest
		}
	})
}

func diverged(format string, args ...any) *Fault {
	return faultf(Diverged, "the source was truncated: %s; promote the copy with --source-gone to keep its records, or delete it to have it made afresh", fmt.Sprintf(format, args...))
}

// checkEpoch asks the source whether it still has what this process copied. Unlike checkLast, it sees through compaction.
func (s *stream) checkEpoch() error {
	was := s.snapshot()
	if was.epoch < 0 || was.end > s.end {
		return nil
	}
	answer := s.mirror.Source.fetchOne(s.ctx, fetchAsk{s.from, was.end, was.epoch, oneBatch}, 0)
	if answer.err != nil && !errors.Is(answer.err, kerr.OffsetOutOfRange) {
		return fmt.Errorf("the source: %w", answer.err)
	}
	if s.from.LeaderEpoch >= 0 && s.from.LeaderEpoch < was.epoch {
		return diverged("it is back in leader epoch %d, but epoch %d was copied", s.from.LeaderEpoch, was.epoch)
	}
	if answer.divergesAt >= 0 && answer.divergesAt < was.end {
		return diverged("its leader epoch %d ends at offset %d, but was copied up to %d", was.epoch, answer.divergesAt, was.end)
	}
	return nil
}

// lookAhead fetches the batch that is to be copied next. It moves next up to the source's start.
func (s *stream) lookAhead() (Fetched, error) {
	source := s.mirror.Source
	ahead, err := s.read(source, s.from, s.next, oneBatch)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		var start int64
		if start, err = source.logStart(s.ctx, s.from); err == nil {
			// The start only rises, so it was not the reason.
			if start <= s.end {
				return ahead, diverged("it ends below offset %d, where the copy does", s.end)
			}
			s.next = start
			ahead, err = s.read(source, s.from, start, oneBatch)
		}
	}
	if err != nil {
		return ahead, fmt.Errorf("fetching offset %d from the source: %w", s.next, err)
	}
	s.update(func(p *progress) { p.sourceEnd = ahead.HighWatermark })
	if b := ahead.Batches.first(); b != nil && int64(b.BaseOffset()) < s.end {
		return ahead, diverged("the copy ends at offset %d, in the middle of one of its batches", s.end)
	}
	return ahead, nil
}

// checkLast compares the target's last batch with the source's, unless compaction has removed that.
func (s *stream) checkLast(last batch.Batch) error {
	theirs, err := s.lastBatch(s.mirror.Source, s.from)
	if theirs != nil && !sameBatch(last, theirs) {
		return diverged("it has other records than the copy at offset %d", s.end-1)
	}
	return err
}

// lastBatch is the one that holds the offset before the target's end; nil if that is in a gap.
func (s *stream) lastBatch(side *Side, at Place) (batch.Batch, error) {
	fetched, err := s.read(side, at, s.end-1, oneBatch)
	if err == nil && fetched.HighWatermark < s.end {
		err = errUncommitted
	}
	if err != nil {
		return nil, fmt.Errorf("fetching offset %d from the %s: %w", s.end-1, side.Name, err)
	}
	if b := fetched.Batches.first(); b != nil && int64(b.BaseOffset()) < s.end {
		return b, nil
	}
	return nil, nil
}

// sameBatch reports whether two batches can be what compaction has left of one.
func sameBatch(a, b batch.Batch) bool {
	switch {
	case a.Count() == 0 && a.ProducerID() < 0, b.Count() == 0 && b.Control(): // A filler, or a marker's husk.
		return true
	case a.BaseOffset() != b.BaseOffset(), a.NextOffset() != b.NextOffset(), a.ProducerID() != b.ProducerID(), a.BaseSequence() != b.BaseSequence():
		return false
	case bytes.Equal(a[magicAt:], b[magicAt:]):
		return true
	}
	var ours, theirs batch.Checker
	records := map[batch.Offset]batch.Record{}
	for r, err := range ours.Records(a, maxInflated) {
		if err != nil {
			return false
		}
		records[r.Offset] = r
	}
	for r, err := range theirs.Records(b, maxInflated) {
		if twin, ok := records[r.Offset]; err != nil || ok && (twin.Timestamp != r.Timestamp || !bytes.Equal(twin.Key, r.Key) || !bytes.Equal(twin.Value, r.Value)) {
			return false
		}
	}
	return true
}

// bridge deals with the offsets between the target's end and the source's next batch.
func (s *stream) bridge(ahead Fetched) (err error) {
	first, resumes := ahead.Batches.first(), ahead.HighWatermark
	free := resumes - s.end
	if first != nil {
		free = room(first, s.end)
	}
	if s.next > s.end && free > 0 {
		err = s.passExpired(free)
	} else if s.end > 0 && s.run.mayHavePurged(s.snapshot().whole) {
		err = s.passCompacted(free)
	}
	if s.next = max(s.next, s.end); err != nil || first != nil || resumes <= s.end {
		return err
	}
	return s.store(batch.Filler(batch.Offset(resumes)))
}

// read is a Fetch whose empty answer means that no record lies between the offset and the high watermark.
// Millrace and tiered storage may withhold records, and their logs always end with a batch. Kafka's
// compacted logs, which are never tiered, need not: there an answer that stays empty shows a gap.
func (s *stream) read(side *Side, at Place, offset int64, maxBytes int32) (Fetched, error) {
	ask := fetchAsk{at, offset, -1, maxBytes}
	answer := side.fetchOne(s.ctx, ask, 0)
	switch {
	case answer.err != nil || len(answer.Batches) > 0 || answer.HighWatermark == offset:
		return answer.Fetched, answer.err
	case answer.HighWatermark < offset:
		return Fetched{}, errUncommitted
	}
	millrace, err := side.isMillrace(s.ctx, at.Leader)
	if err != nil {
		return Fetched{}, err
	}
	again := side.fetchOne(s.ctx, ask, fetchWait)
	gap := !millrace && s.run.compacts() && again.size == 0 && again.HighWatermark == answer.HighWatermark
	if again.err == nil && len(again.Batches) == 0 && !gap {
		return Fetched{}, errWithheld
	}
	return again.Fetched, again.err
}

// store appends a batch of the mirror's own.
func (s *stream) store(b batch.Batch) error {
	_, err := s.mirror.Target.Append(s.ctx, s.to, s.end, false, b)
	if err == nil {
		s.end = int64(b.NextOffset())
		s.next = max(s.next, s.end)
		s.update(func(p *progress) { p.end, p.epoch = s.end, -1 })
	}
	return appendFailure(err)
}
