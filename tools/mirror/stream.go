package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"millrace/broker/wire/mirrorwire"
	"millrace/engine/batch"
)

// pieceBytes is about the most that one append carries, so that the target commits one while it reads the next.
const pieceBytes = 1 << 20

var (
	errOvertaken = errors.New("the target's log has moved on")
	errRecheck   = errors.New("the source's log needs a closer look")
)

// A stream is a partition's copying between two leaders. Its fields are resume's, and then its lane's fetcher's.
type stream struct {
	*partition
	ctx      context.Context
	fail     context.CancelCauseFunc
	from, to Place

	next    int64 // Where to fetch.
	end     int64 // Where the target's log will end once all that was fetched is stored. At most next.
	blank   bool  // The target held nothing when the stream began, but perhaps the empty batch that opens an epoch.
	behind  bool  // The last fetch left something.
	fetched time.Time
	// doubtful are the transactions, open at the target, whose markers compaction may have removed.
	doubtful []batch.Marker
}

// A piece is some batches on their way to the target.
type piece struct {
	stream    *stream
	batches   Batches // Valid until they are sent.
	from, end int64
	bytes     int
	records   int64
	epoch     int32
	newest    int64
	whole     time.Time // When the source had nothing after it; zero if it had.
}

// take turns an answer into pieces. If the stream is starved, no earlier partition has used up the fetch.
func (s *stream) take(answer fetchAnswer, starved bool, pieces []piece) []piece {
	paused := s.fetched
	s.fetched, s.behind = time.Now(), answer.HighWatermark > s.next
	switch {
	case answer.err != nil:
		s.fail(fmt.Errorf("fetching offset %d from the source: %w", s.next, answer.err))
	case s.fetched.Sub(paused) > maxBackoff && s.run.mayHavePurged(paused):
		s.fail(errRecheck)
	case len(answer.Batches) > 0:
		s.update(func(p *progress) { p.sourceEnd = answer.HighWatermark })
		had := len(pieces)
		pieces = s.cut(answer.Batches, pieces)
		if s.behind = answer.HighWatermark > s.next; !s.behind && len(pieces) > had {
			pieces[len(pieces)-1].whole = s.fetched
		}
	case s.behind && starved && s.run.compacts():
		s.fail(errRecheck) // The log may end in a gap.
	case answer.HighWatermark >= 0:
		s.update(func(p *progress) {
			if p.sourceEnd = answer.HighWatermark; p.end == p.sourceEnd {
				p.advance(s.fetched)
			}
		})
	}
	return pieces
}

// cut reads only the batches' headers. It stops before one that resume must judge.
func (s *stream) cut(batches Batches, pieces []piece) []piece {
	first, at, watch := len(pieces), 0, s.end > 0 && s.run.mayHavePurged(s.snapshot().whole)
	for b := range batches.All() {
		base, next := int64(b.BaseOffset()), int64(b.NextOffset())
		if base < s.end || len(s.doubtful) > 0 && room(b, s.end) > 0 {
			if at == 0 {
				s.fail(errRecheck)
			}
			break
		}
		if watch && int64(b.Count()) < next-s.end {
			s.flagTombstones()
			watch = false
		}
		if len(s.doubtful) > 0 && b.Control() {
			s.doubtful = slices.DeleteFunc(s.doubtful, func(m batch.Marker) bool { return m.ProducerID == b.ProducerID() })
		}
		if len(pieces) == first || pieces[len(pieces)-1].bytes+len(b) > pieceBytes {
			pieces = append(pieces, piece{stream: s, from: s.end, batches: batches[at:]})
		}
		p := &pieces[len(pieces)-1]
		p.bytes, p.records = p.bytes+len(b), p.records+int64(b.Count())
		p.batches, p.end, p.epoch, p.newest = p.batches[:p.bytes], next, int32(b.LeaderEpoch()), b.MaxTimestamp()
		s.next, s.end, at = next, next, at+len(b)
	}
	return pieces
}

func (s *stream) flagTombstones() {
	if !s.snapshot().accepts {
		s.run.raised.CompareAndSwap(nil, faultf(Tombstones,
			"partition %d: the copy was behind for longer than delete.retention.ms while the source compacted from offset %d on, so it may keep keys that were deleted; "+
				"copying goes on; delete the copy to have it made afresh, or run the mirror with --accept-loss", s.index, s.end))
	}
}

// stored takes the target's answer.
func (p *piece) stored(result mirrorwire.AppendResult) {
	s := p.stream
	if err := appendFailure(appendError(result)); err != nil {
		s.fail(err)
		return
	}
	s.run.bytes.Add(int64(p.bytes))
	s.run.records.Add(p.records)
	s.update(func(state *progress) {
		if p.end > state.end {
			state.end, state.epoch, state.newest = p.end, p.epoch, timeOf(p.newest)
		}
		state.advance(p.whole)
	})
}

func appendFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, mirrorwire.ErrMismatch):
		return errOvertaken
	}
	return fmt.Errorf("appending at the target: %w", err)
}

// timeOf is zero for a batch without a timestamp.
func timeOf(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
