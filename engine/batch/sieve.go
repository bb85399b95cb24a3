package batch

import (
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// leastHeld covers the zstd windows and snappy blocks of usual producers, whatever the limit.
	leastHeld = 8 << 20
	// leastAdmitted keeps a limit that has been lowered from barring batches that are stored already.
	leastAdmitted = 64 << 20
	// rebuildGrowth is the most by which Rebuild multiplies records, by lengthening their timestamp deltas.
	rebuildGrowth = 3
)

var errOffsets = errors.New("the records' offsets do not rise within those of the batch")

// A Keyed is as much of a record as compaction looks at. A nil Key is null.
type Keyed struct {
	Offset    Offset
	Key       []byte
	Tombstone bool // Its value is null.
}

// A Sieve takes records out of batches. The zero value is ready, and one goroutine
// at a time may use it.
type Sieve struct {
	// Admitted is the most to which a produced batch may inflate, and memory follows it: a stored
	// batch that is larger is streamed.
	Admitted int

	codecs codecs

	// From the last Sift.
	data     []byte
	streamed int // The size of the records, if data does not hold them.
	kept     []bool

	records, head []byte
}

func (s *Sieve) held() int { return max(s.Admitted, leastHeld) }

// largestPiece bounds what cannot be streamed: a key, a snappy block, a zstd window, and the rebuilt batch.
func (s *Sieve) largestPiece() int { return rebuildGrowth * s.held() }

// Sift asks keep about each record of an intact batch, and counts those that stay.
// A key is valid until keep returns. It trusts neither the records' size nor their offsets,
// since a mirrored batch may never have been inflated before.
func (s *Sieve) Sift(b Batch, keep func(Keyed) bool) (kept int32, err error) {
	s.data, s.kept, s.streamed = nil, s.kept[:0], 0
	if s.data, err = s.codecs.inflate(b.Codec(), b[HeaderSize:], s.held()); errors.Is(err, ErrTooLarge) {
		return s.siftStream(b, keep)
	} else if err != nil {
		return 0, err
	}
	at, last := cursor{data: s.data}, int64(-1)
	for range b.Count() {
		if !at.next() {
			return 0, errFraming
		}
		if at.offsetDelta <= last || at.offsetDelta > int64(b.LastOffsetDelta()) {
			return 0, errOffsets
		}
		last = at.offsetDelta
		key, i := varbytes(at.data, at.keyAt)
		value, _ := varbytes(at.data, i)
		stays := keep(Keyed{Offset: at.offset(b), Key: key, Tombstone: value == nil})
		if s.kept = append(s.kept, stays); stays {
			kept++
		}
	}
	return kept, nil
}

// Inflated is the size of the records last sifted.
func (s *Sieve) Inflated() int { return len(s.data) + s.streamed }

// Rebuild returns a copy of the batch last sifted, with only the records that stay.
// Those keep their offsets and times, and the batch its span of offsets and its
// producer's sequence, even if it is now empty. A horizon other than NoHorizon becomes
// its DeleteHorizon. The copy of a streamed batch is nil if it would be too large to hold.
func (s *Sieve) Rebuild(b Batch, horizon int64) Batch {
	header := slices.Clone(b[:HeaderSize])
	if horizon != NoHorizon {
		header[atFlags] |= deleteHorizonFlag
		header.putInt64(atFirstTimestamp, horizon)
	}
	switch {
	case !slices.Contains(s.kept, true):
		header[atFlags] &^= deleteHorizonFlag
		header.putInt32(atCount, 0)
		header.putInt64(atFirstTimestamp, noTimestamp)
		return s.codecs.assemble(header, nil, None, 0)
	case s.streamed > 0:
		return s.rebuildStream(b, header)
	}
	count, newest := int32(0), int64(noTimestamp)
	s.records = s.records[:0]
	at, shift := cursor{data: s.data}, b.FirstTimestamp()-header.FirstTimestamp()
	for _, stays := range s.kept {
		start := at.end
		if at.next(); stays {
			s.add(&at, start, shift)
			count, newest = count+1, max(newest, at.timestamp(b))
		}
	}
	header.putInt32(atCount, count)
	header.putInt64(atMaxTimestamp, newest)
	return s.codecs.assemble(header, s.records, b.Codec(), 0)
}

// add copies the record that lies from start to the cursor's end, and shifts its timestamp delta.
func (s *Sieve) add(at *cursor, start int, shift int64) {
	if shift == 0 {
		s.records = append(s.records, at.data[start:at.end]...)
		return
	}
	rest := at.data[at.keyAt:at.end]
	s.records = append(s.appendHead(s.records, at.timestampDelta+shift, at.offsetDelta, len(rest)), rest...)
}

// appendHead writes what comes before the key of a record that has rest bytes from there on.
func (s *Sieve) appendHead(dst []byte, timestampDelta, offsetDelta int64, rest int) []byte {
	s.head = append(s.head[:0], 0) // attributes
	s.head = binary.AppendVarint(s.head, timestampDelta)
	s.head = binary.AppendVarint(s.head, offsetDelta)
	return append(binary.AppendVarint(dst, int64(len(s.head)+rest)), s.head...)
}
