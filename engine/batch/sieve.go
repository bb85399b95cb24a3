package batch

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

const (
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
	// Admitted is the most to which a produced batch may inflate.
	Admitted int

	codecs codecs

	// From the last Sift.
	data []byte
	kept []bool

	records, head []byte
}

// Sift asks keep about each record of an intact batch, and counts those that stay.
// A key is valid until the next Sift. It trusts neither the records' size nor their offsets,
// since a mirrored batch may never have been inflated before.
func (s *Sieve) Sift(b Batch, keep func(Keyed) bool) (kept int32, err error) {
	limit := min(max(s.Admitted, leastAdmitted), math.MaxInt32/rebuildGrowth) * rebuildGrowth
	if s.data, err = s.codecs.inflate(b.Codec(), b[HeaderSize:], max(limit, s.Admitted)); err != nil {
		return 0, err
	}
	s.kept = s.kept[:0]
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
func (s *Sieve) Inflated() int { return len(s.data) }

// Rebuild returns a copy of the batch last sifted, with only the records that stay.
// Those keep their offsets and times, and the batch its span of offsets and its
// producer's sequence, even if it is now empty. A horizon other than NoHorizon becomes
// its DeleteHorizon.
func (s *Sieve) Rebuild(b Batch, horizon int64) Batch {
	header := slices.Clone(b[:HeaderSize])
	if horizon != NoHorizon {
		header[atFlags] |= deleteHorizonFlag
		header.putInt64(atFirstTimestamp, horizon)
	}
	count, newest := int32(0), int64(noTimestamp)
	s.records = s.records[:0]
	at := cursor{data: s.data}
	for _, stays := range s.kept {
		if at.next(); stays {
			s.add(&at, b.FirstTimestamp()+at.timestampDelta-header.FirstTimestamp())
			count, newest = count+1, max(newest, at.timestamp(b))
		}
	}
	header.putInt32(atCount, count)
	if count == 0 {
		header[atFlags] &^= deleteHorizonFlag
		header.putInt64(atFirstTimestamp, noTimestamp)
		return s.codecs.assemble(header, nil, None, 0)
	}
	header.putInt64(atMaxTimestamp, newest)
	return s.codecs.assemble(header, s.records, b.Codec(), 0)
}

// add copies the record at the cursor, with another timestamp delta.
func (s *Sieve) add(at *cursor, timestampDelta int64) {
	s.head = append(s.head[:0], 0) // attributes
	s.head = binary.AppendVarint(s.head, timestampDelta)
	s.head = binary.AppendVarint(s.head, at.offsetDelta)
	rest := at.data[at.keyAt:at.end]
	s.records = binary.AppendVarint(s.records, int64(len(s.head)+len(rest)))
	s.records = append(append(s.records, s.head...), rest...)
}
