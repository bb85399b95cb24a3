package keyed

import "encoding/binary"

const (
	// One key in overwriteEvery is written twice, so that every batch has records to lose.
	overwriteEvery = 4
	valueSize      = 32
	fillerSize     = 512 << 10
)

// A Topic describes the data. Each partition has these runs of records, in order:
//
//	originals    each of its keys
//	overwrites   every fourth key again
//	marker       one more key, twice, in a batch of its own
//	fillers      large records with keys of their own, enough to start a new segment
//
// So all but fillers lie in sealed segments, and since a cleaner works forward, the
// marker's first record is the last to go.
type Topic struct {
	Name         string
	Partitions   int
	Keys         int64 // In each partition, without the marker's and the fillers'.
	SegmentBytes int64
}

// The offsets at which the runs start, and the one after the last.
func (t Topic) overwrites() int64 { return t.Keys }
func (t Topic) marker() int64     { return t.Keys + t.overwritten() }
func (t Topic) fillers() int64    { return t.marker() + 2 }
func (t Topic) end() int64        { return t.fillers() + t.SegmentBytes/fillerSize + 1 }

func (t Topic) overwritten() int64 { return (t.Keys + overwriteEvery - 1) / overwriteEvery }

// superseded reports whether a later record has the key of the one at offset.
func (t Topic) superseded(offset int64) bool {
	return offset < t.overwrites() && offset%overwriteEvery == 0 || offset == t.marker()
}

// A record is space for one key and value.
type record struct{ key, value []byte }

// fill makes r the record at an offset. Its key holds the offset of the first with that key.
func (t Topic) fill(r *record, partition int, offset int64) {
	first, size := offset, valueSize
	switch {
	case offset >= t.fillers():
		size = fillerSize
	case offset >= t.marker():
		first = t.marker()
	case offset >= t.overwrites():
		first = (offset - t.overwrites()) * overwriteEvery
	}
	be := binary.BigEndian
	r.key, r.value = be.AppendUint64(be.AppendUint32(r.key[:0], uint32(partition)), uint64(first)), r.value[:0]
	for word := uint64(partition)<<48 + uint64(offset); len(r.value) < size; {
		word = word*6364136223846793005 + 1442695040888963407 // Knuth's generator.
		r.value = be.AppendUint64(r.value, word)
	}
}
