package engine

import (
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"millrace/engine/batch"
)

// After damage a sweep must find where the next batch begins. A good CRC does not prove that,
// since a record's value may hold a batch. So a place counts only if the headers from there on
// lead, offset by offset and to the byte, to an anchor: a place that the checkpoint, the
// index or the journal vouches for. What a record holds is followed by the rest of its own batch,
// which breaks that chain.

// A place is a boundary between batches, and the offset at which the one before it ends.
type place struct {
	pos    Position
	offset Offset
}

const (
	unknownOffset Offset = -1
	// longestBatch bounds the search for the end of a batch by its CRC. It is the size of the largest request.
	longestBatch = 100 << 20
	searchChunk  = 64 << 10
)

// A chain is the headers that follow one another from some place.
type chain struct {
	end      Position
	anchored bool
	// envelope is where a field of a record ends that holds the chain's first batches, or zero.
	envelope Position
}

// resume returns the first place that can be trusted after the bad batch at the scanner.
func (s *sweep) resume() place {
	bad := place{s.scan.pos, s.scan.next}
	goal := s.anchorAfter(bad.pos)
	hop, linked := s.link(bad)
	if linked && hop.pos < s.chained {
		return hop
	}
	var c chain
	if linked = linked && hop.pos < goal.pos; linked {
		c = s.follow(hop, goal)
		linked = c.end > hop.pos && c.envelope == 0
	}
	found := hop
	if !linked || !c.anchored {
		found = s.search(bad.pos+1, goal)
	}
	if end, ok := s.ownEnd(bad.pos, found, goal); ok {
		found = end
	} else if linked { // Its length and offsets agree with its successor's, though more damage lies ahead.
		found = hop
	}
	if linked && found == hop {
		s.chained = c.end
	}
	return found
}

// headerAt returns zeros where there is no header to read.
func (s *sweep) headerAt(pos Position) batch.Batch {
	h := make(batch.Batch, batch.HeaderSize)
	if _, err := s.scan.file.ReadAt(h, int64(pos)); err != nil || pos+batch.HeaderSize > s.scan.size {
		clear(h)
	}
	return h
}

// link returns the place after the batch at a place, if its header belongs there.
func (s *sweep) link(at place) (place, bool) {
	probe := scanner{file: s.scan.file, size: s.scan.size, pos: at.pos, next: at.offset, buf: s.headerAt(at.pos), bufPos: at.pos}
	s.expect(&probe)
	if _, err := probe.header(); err != nil {
		return at, false
	}
	probe.skip()
	return place{probe.pos, probe.next}, true
}

func (s *sweep) follow(at, goal place) (c chain) {
	fieldEnds := s.fieldEnds(at.pos)
	for linked := true; linked && at.pos < goal.pos; {
		if at, linked = s.link(at); linked && slices.Contains(fieldEnds, at.pos) {
			c.envelope = at.pos
		}
	}
	c.end, c.anchored = at.pos, at.pos == goal.pos && (goal.offset == at.offset || goal.offset == unknownOffset)
	return c
}

// fieldEnds returns where a value that starts at pos would end, were the bytes before it its length.
// The last value of a batch needs this test, for nothing follows it but a zero, if that.
func (s *sweep) fieldEnds(pos Position) (ends []Position) {
	before := make([]byte, min(pos, binary.MaxVarintLen32))
	if _, err := s.scan.file.ReadAt(before, int64(pos)-int64(len(before))); err != nil {
		return nil
	}
	for ; len(before) > 0; before = before[1:] {
		if length, n := binary.Varint(before); n == len(before) && length >= batch.HeaderSize {
			ends = append(ends, pos+Position(length), pos+Position(length)+1)
		}
	}
	return ends
}

// search returns the first place at or after from whose chain is anchored, or else the goal.
func (s *sweep) search(from Position, goal place) place {
	// Those on a chain that has failed would fail too. Trying each would take quadratic time.
	var doomed, doomedEnd Position
	for pos, h := range s.headers(from, goal.pos) {
		switch at := (place{pos, h.BaseOffset()}); {
		case pos < from || at.offset <= max(s.sound, s.x.base):
		case pos == doomed && pos < doomedEnd:
			doomed += Position(h.Size())
		default:
			switch c := s.follow(at, goal); {
			case c.envelope > 0:
				from = c.envelope
			case c.anchored:
				return at
			case c.end > doomedEnd:
				doomed, doomedEnd = pos+Position(h.Size()), c.end
			}
		}
	}
	return goal
}

// headers yields whatever looks like a header in [from, to). A part that cannot be read has none.
func (s *sweep) headers(from, to Position) iter.Seq2[Position, batch.Batch] {
	return func(yield func(Position, batch.Batch) bool) {
		buf := make([]byte, min(searchChunk, max(0, to-from))+batch.HeaderSize)
		for ; from < to; from += searchChunk {
			n, _ := s.scan.file.ReadAt(buf[:min(Position(len(buf)), to-from)], int64(from))
			for i := 0; i < searchChunk && i+batch.HeaderSize <= n; i++ {
				if batch.Plausible(buf[i:n]) && !yield(from+Position(i), buf[i:n]) {
					return
				}
			}
		}
	}
}

// ownEnd looks along an anchored chain for the place where the batch at bad ends, by its CRC or
// else by its length field. Damage to a header often leaves one of the two.
func (s *sweep) ownEnd(bad Position, at, goal place) (end place, found bool) {
	h := s.headerAt(bad)
	sum, summed := h.Checksum(), bad+batch.HeaderSize
	for linked := at.pos >= summed; linked && at.pos <= min(goal.pos, bad+longestBatch); at, linked = s.link(at) {
		if s.sumHolds(sum, summed, at.pos) {
			return at, true
		}
		if summed = at.pos; at.pos == bad+Position(h.Size()) {
			end, found = at, true
		}
	}
	return end, found
}

// sumHolds adds the bytes in [from, to) to sum.
func (s *sweep) sumHolds(sum *batch.Checksum, from, to Position) bool {
	_, err := io.CopyN(sum, io.NewSectionReader(s.scan.file, int64(from), int64(to-from)), int64(to-from))
	return err == nil && sum.Holds()
}
