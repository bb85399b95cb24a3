package load

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Positions in a v2 batch. The load generator shares no code with the broker
// that it checks.
const (
	batchLengthAt     = 8
	batchPrefixSize   = 12 // The base offset and the length of the rest.
	batchMagicAt      = 16
	batchCRCAt        = 17
	batchAttributesAt = 21 // The CRC covers the batch from here.
	batchLastDeltaAt  = 23
	batchCountAt      = 57
	batchHeaderSize   = 61

	codecMask = 7
	nullKey   = 1 // The varint -1.
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// recordBodySize is the length of a batch's i-th record, as its prefix states it:
//
//	| attributes: 1 | time delta: 1 | offset delta | null key: 1 | value length | value | no headers: 1 |
func recordBodySize(i, valueSize int) int {
	return 4 + kbin.VarintLen(int32(i)) + kbin.VarintLen(int32(valueSize)) + valueSize
}

func recordSize(i, valueSize int) int {
	body := recordBodySize(i, valueSize)
	return kbin.VarintLen(int32(body)) + body
}

// recordsPerBatch is how many records fit in limit bytes, and at least one.
func recordsPerBatch(limit, valueSize int) int {
	n := 0
	for size := batchHeaderSize + recordSize(0, valueSize); size <= limit; size += recordSize(n, valueSize) {
		n++
	}
	return max(n, 1)
}

func batchSize(records, valueSize int) int {
	size := batchHeaderSize
	for i := range records {
		size += recordSize(i, valueSize)
	}
	return size
}

// A batchWriter builds one producer's batches where they are sent from.
type batchWriter struct {
	*feed
	producerID int64 // -1 unless idempotent.
	epoch      int16
	compressor kgo.Compressor // Nil for none.
	compressed bytes.Buffer
}

func (w *batchWriter) appendBatch(dst []byte, s span) []byte {
	at := len(dst)
	dst = w.appendRecords(w.appendHeader(dst, s), s)
	if w.compressor != nil {
		w.compressed.Reset()
		if packed, codec := w.compressor.Compress(&w.compressed, dst[at+batchHeaderSize:]); codec > 0 {
			dst = append(dst[:at+batchHeaderSize], packed...)
			be.PutUint16(dst[at+batchAttributesAt:], uint16(codec))
		}
	}
	batch := dst[at:]
	be.PutUint32(batch[batchLengthAt:], uint32(len(batch)-batchPrefixSize))
	be.PutUint32(batch[batchCRCAt:], crc32.Checksum(batch[batchAttributesAt:], castagnoli))
	return dst
}

func (w *batchWriter) appendHeader(dst []byte, s span) []byte {
	timestamp := w.start.Add(s.taken).UnixMilli()
	sequence := int32(-1)
	if w.producerID >= 0 {
		sequence = int32(s.first.sequence() & math.MaxInt32)
	}
	dst = append(dst, make([]byte, batchPrefixSize)...)
	dst = kbin.AppendInt32(dst, -1)        // Leader epoch.
	dst = append(dst, 2, 0, 0, 0, 0, 0, 0) // Magic, CRC and attributes.
	dst = kbin.AppendInt32(dst, int32(s.count-1))
	dst = kbin.AppendInt64(dst, timestamp)
	dst = kbin.AppendInt64(dst, timestamp)
	dst = kbin.AppendInt64(dst, w.producerID)
	dst = kbin.AppendInt16(dst, w.epoch)
	dst = kbin.AppendInt32(dst, sequence)
	return kbin.AppendInt32(dst, int32(s.count))
}

func (w *batchWriter) appendRecords(dst []byte, s span) []byte {
	size := w.cfg.RecordSize
	dst = slices.Grow(dst, s.count*recordSize(s.count, size))
	for i := range s.count {
		dst = binary.AppendVarint(dst, int64(recordBodySize(i, size)))
		dst = binary.AppendVarint(append(dst, 0, 0), int64(i))
		dst = binary.AppendVarint(append(dst, nullKey), int64(size))
		at := len(dst)
		dst = append(dst[:at+size], 0)
		w.values.fill(dst[at:at+size], s.first+recordID(i), w.due(s, i))
	}
	return dst
}

// cutRecord splits the first record off a batch's records. It is ok only if
// that is well formed and has neither key nor headers.
func cutRecord(b []byte) (offsetDelta int, value, rest []byte, ok bool) {
	length, body := varintAt(b, 0)
	_, at := varintAt(b, body+1) // The time delta, after the attributes.
	offsetDelta, at = varintAt(b, at)
	key, at := varintAt(b, at)
	size, at := varintAt(b, at)
	end := at + size
	if key != -1 || size < 0 || end >= len(b) || end+1-body != length || b[end] != 0 {
		return 0, nil, nil, false
	}
	return offsetDelta, b[at:end], b[end+1:], true
}

// varintAt returns the varint at b[at] and the position after it, which is
// len(b) if there is none.
func varintAt(b []byte, at int) (value, next int) {
	var u uint
	for shift := uint(0); at < len(b) && shift < 49; shift += 7 {
		c := b[at]
		at++
		u |= uint(c&0x7f) << shift
		if c < 0x80 {
			return int(u>>1) ^ -int(u&1), at
		}
	}
	return 0, len(b)
}
