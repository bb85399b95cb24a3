package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"millrace/engine/batch"
	"millrace/netio"
)

// errUnreadable is no damage: the checksum holds, so a mirror was given the batch like that.
var errUnreadable = errors.New("cannot read the records of the batch")

func unreadable(b batch.Batch, cause error) error {
	if errors.Is(cause, batch.ErrTooLarge) {
		cause = fmt.Errorf("%w. Raise max.inflated.batch.bytes", cause)
	}
	return fmt.Errorf("%w at offset %d: %w", errUnreadable, b.BaseOffset(), cause)
}

// A pass compacts one log once, in steps that run as jobs:
//
//  1. Map the latest offset of each key, from where the last pass ended until the
//     sealed segments end or the map is full. That place is end.
//  2. Rewrite the segments up to there, a group at a time and oldest first, without
//     the records that the map supersedes, and those that were aborted.
//
// So a map of any size makes progress, and a smaller one only takes more passes.
// Between steps the pass is the loop's.
type pass struct {
	home         *Dir
	dir          string
	revision     int32 // Of the segments that it writes.
	segmentBytes int64
	nowMillis    int64
	newHorizon   int64  // For the tombstones and markers that have none yet.
	settled      Offset // No tombstone or marker at or above it expires.
	// The batch that ends at last stays even if it is empty, so that a reader in a gap always
	// has a batch to move on to. No other does, so only a segment's last batch can be empty.
	last Offset

	memory  *netio.Pool
	keys    keyMap
	mapping walk
	end     Offset
	sieve   batch.Sieve
	sifted  int   // Inflated bytes, in this step.
	unread  error // Why a batch's records, or its transaction's fate, could not be read.

	verdicts verdicts
	kept     openSet // The transactions that are open among the batches that stay, so far.

	segments []*segment // Those that are yet to be rewritten.
	rewrite  *rewrite   // Of the first of them.
	horizon  int64      // The earliest of the tombstones that stay, and have not expired.
	overdue  Offset     // The offset after the first that stays although it has, or zero.
}

func (p *pass) walk(segments []*segment) walk {
	return walk{fs: p.home.fs, dir: p.dir, segments: segments, tired: p.tired}
}

// stopAtEnd leaves out the segments that lie wholly at or above end.
func (p *pass) stopAtEnd() {
	p.segments = slices.DeleteFunc(p.segments, func(s *segment) bool { return s.base >= p.end })
	if n := len(p.segments); n > 0 {
		p.last = p.segments[n-1].next
	}
}

// tired ends a step early when its batches have inflated far.
func (p *pass) tired() bool { return p.sifted >= 4*walkStep }

func (p *pass) done() bool { return len(p.segments) == 0 }

// reading is the segment that the next step of a pass that is not done reads.
func (p *pass) reading() *segment {
	switch {
	case !p.mapping.done():
		return p.mapping.segments[0]
	case p.rewrite != nil:
		return p.rewrite.reading.segments[0]
	}
	return p.segments[0]
}

// step does a bounded part of a pass that is not done, and returns the bytes that it moved.
func (p *pass) step() (moved int, err error) {
	if p.sifted = 0; !p.mapping.done() {
		moved, err = p.mapping.step(p.mapKeys)
	} else {
		if p.rewrite == nil {
			p.rewrite = p.newRewrite(nextGroup(p.segments, p.segmentBytes))
		}
		moved, err = p.rewrite.step()
	}
	if p.unread != nil {
		return moved, p.unread
	}
	return moved, err
}

// mapKeys reports whether the map has room for more.
func (p *pass) mapKeys(b batch.Batch) bool {
	if b.Control() || b.NextOffset() <= p.keys.first {
		return true
	}
	if aborted, ok := p.aborted(b); aborted || !ok {
		return ok
	}
	room := true
	_, ok := p.sift(b, func(r batch.Keyed) bool {
		if room && r.Key != nil && r.Offset >= p.keys.first && !p.keys.put(r.Key, r.Offset) {
			room, p.end = false, r.Offset
		}
		return true
	})
	if !room {
		p.stopAtEnd()
	}
	return room && ok
}

// sift fails the pass at a batch that it cannot read: to pass that by could leave a key's
// old value to outlive its tombstone.
func (p *pass) sift(b batch.Batch, keep func(batch.Keyed) bool) (kept int32, ok bool) {
	kept, err := p.sieve.Sift(b, keep)
	if p.sifted += p.sieve.Inflated(); err != nil {
		p.unread = unreadable(b, err)
	}
	return kept, err == nil
}

// compact returns what stays of b, which is nil for nothing, and whether that differs from b.
func (p *pass) compact(b batch.Batch) (_ batch.Batch, changed bool) {
	switch aborted, ok := p.aborted(b); {
	case !ok || b.BaseOffset() >= p.end:
		return b, false
	case b.Control():
		return p.compactMarker(b)
	case aborted:
		return p.compactAborted(b)
	}
	return p.compactRecords(b)
}

// compactRecords is compact for a batch whose records count.
//
// A tombstone stays until a horizon that is stored in its batch (KIP-534). It gets one only
// when the key's earlier records are gone, so a reader who saw one of those has until then
// to see the tombstone too. It also stays until it is settled, since a replica that
// missed it would keep the key for ever.
func (p *pass) compactRecords(b batch.Batch) (_ batch.Batch, changed bool) {
	horizon, tombstones := b.DeleteHorizon(), false
	expired := horizon != batch.NoHorizon && horizon <= p.nowMillis
	kept, ok := p.sift(b, func(r batch.Keyed) bool {
		if r.Offset >= p.end {
			return true
		}
		stays := r.Key != nil && (!r.Tombstone || !expired || r.Offset >= p.settled) && !p.keys.hasLater(r.Key, r.Offset)
		if stays && r.Tombstone && expired {
			p.overdue = cmp.Or(p.overdue, r.Offset+1)
		}
		tombstones = tombstones || stays && r.Tombstone && !expired
		return stays
	})
	if tombstones && horizon == batch.NoHorizon && b.NextOffset() <= p.end {
		horizon = p.newHorizon
	}
	if tombstones {
		p.horizon = earlier(p.horizon, horizon)
	}
	switch {
	case ok && kept == 0 && b.NextOffset() != p.last:
		return nil, true
	case !ok || kept == b.Count() && horizon == b.DeleteHorizon():
		return b, false
	}
	return p.rebuild(b, horizon)
}

// rebuild fails the pass, as sift does, if what stays of b is too large to hold.
func (p *pass) rebuild(b batch.Batch, horizon int64) (_ batch.Batch, changed bool) {
	if rebuilt := p.sieve.Rebuild(b, horizon); rebuilt != nil {
		return rebuilt, true
	}
	p.unread = unreadable(b, batch.ErrTooLarge)
	return b, false
}

// skipBelow gives up the segments that the log has dropped meanwhile. It reports
// whether there were any, and returns the rewrite that they have made useless.
func (p *pass) skipBelow(start Offset) (skipped bool, useless *rewrite) {
	if p.done() || p.segments[0].next > start {
		return false, nil
	}
	gone := func(s *segment) bool { return s.next <= start }
	p.segments = slices.DeleteFunc(slices.Clone(p.segments), gone)
	p.mapping.segments = slices.DeleteFunc(p.mapping.segments, gone)
	useless, p.rewrite, p.kept = p.rewrite, nil, openSet{} // All that came before has gone too.
	return true, useless
}

// release frees the key map. It belongs in a job.
func (p *pass) release() { p.memory.Put(p.keys.entries) }
