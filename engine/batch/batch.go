package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// An Offset is a record's place in its partition.
type Offset int64

// An Epoch counts a partition's changes of leader.
type Epoch int32

// HeaderSize is the number of bytes before a batch's first record.
const HeaderSize = 61

// Where the header's fields start.
const (
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atFirstTimestamp  = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57
)

// The attributes' low byte, which holds every flag in use.
const (
	atFlags = atAttributes + 1

	codecMask         = 0x07
	appendTimeFlag    = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

const (
	magic       = 2
	noTimestamp = -1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Batch is the bytes of one record batch. Its accessors need only the first
// HeaderSize of them.
type Batch []byte

// Size is the whole batch's size, according to its length field.
func (b Batch) Size() int { return atLeaderEpoch + int(b.int32(atLength)) }

// BaseOffset is the offset from which the records' deltas count.
func (b Batch) BaseOffset() Offset { return Offset(b.int64(0)) }

// NextOffset is the offset after the batch's last.
func (b Batch) NextOffset() Offset { return b.BaseOffset() + Offset(b.LastOffsetDelta()) + 1 }

// LastOffsetDelta is the last offset less the base offset.
func (b Batch) LastOffsetDelta() int32 { return b.int32(atLastOffsetDelta) }

// Count is the number of records. Compaction can leave fewer than the offsets span.
func (b Batch) Count() int32 { return b.int32(atCount) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() Epoch { return Epoch(b.int32(atLeaderEpoch)) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[atFlags] & codecMask) }

// FirstTimestamp is the time from which the records' deltas count.
func (b Batch) FirstTimestamp() int64 { return b.int64(atFirstTimestamp) }

// MaxTimestamp is the latest record's time.
func (b Batch) MaxTimestamp() int64 { return b.int64(atMaxTimestamp) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64(atProducerID) }

// ProducerEpoch fences older producers with the same id.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[atProducerEpoch:])) }

// BaseSequence is the producer's number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32(atBaseSequence) }

// Precedes reports whether sequence a comes before b. Sequences wrap to zero, so the shorter way round decides.
func Precedes(a, b int32) bool {
	distance := (b - a) & math.MaxInt32
	return 0 < distance && distance <= math.MaxInt32/2
}

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b[atFlags]&transactionalFlag != 0 }

// Control reports whether the batch holds a marker instead of data.
func (b Batch) Control() bool { return b[atFlags]&controlFlag != 0 }

// AppendTime reports whether MaxTimestamp is the broker's, and stands for every record's.
func (b Batch) AppendTime() bool { return b[atFlags]&appendTimeFlag != 0 }

// NoHorizon is the DeleteHorizon of a batch that has none.
const NoHorizon = -1

// DeleteHorizon is the time from which compaction may remove the batch's tombstones (KIP-534).
// It takes the place of the first timestamp.
func (b Batch) DeleteHorizon() int64 {
	if b[atFlags]&deleteHorizonFlag == 0 {
		return NoHorizon
	}
	return b.FirstTimestamp()
}

// Place gives the batch its place in the log. The CRC covers neither field.
func (b Batch) Place(base Offset, epoch Epoch) {
	b.putInt64(0, int64(base))
	b.putInt32(atLeaderEpoch, int32(epoch))
}

// Stamp gives every record the broker's time. It needs the whole batch.
func (b Batch) Stamp(appendTimeMillis int64) {
	b[atFlags] |= appendTimeFlag
	b.putInt64(atMaxTimestamp, appendTimeMillis)
	b.seal()
}

// Plausible reports whether header could start a stored batch.
func Plausible(header []byte) bool {
	b := Batch(header)
	if len(b) < HeaderSize || b[atMagic] != magic {
		return false
	}
	size, delta, count := b.Size(), b.LastOffsetDelta(), b.Count()
	return size >= HeaderSize && size <= math.MaxInt32 && delta >= 0 && count >= 0 && count-1 <= delta
}

// Intact reports whether b is exactly one plausible batch with the right CRC.
func (b Batch) Intact() bool {
	return Plausible(b) && len(b) == b.Size() && b.crcMatches()
}

func (b Batch) crc() int32       { return int32(crc32.Checksum(b[atAttributes:], castagnoli)) }
func (b Batch) crcMatches() bool { return b.crc() == b.int32(atCRC) }

// seal makes the length and the CRC describe b as it now is.
func (b Batch) seal() {
	b.putInt32(atLength, int32(len(b)-atLeaderEpoch))
	b.putInt32(atCRC, b.crc())
}

func (b Batch) int32(at int) int32       { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64       { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
