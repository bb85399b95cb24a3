package batch

import (
	"errors"
	"iter"
)

var errFraming = errors.New("a record's lengths do not add up")

// A Record is one decoded record. A nil Key or Value is null.
type Record struct {
	Offset     Offset // A Builder ignores it.
	Timestamp  int64
	Key, Value []byte
	Headers    []Header
}

// A Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// A cursor walks uncompressed records without copying or allocating.
type cursor struct {
	data []byte
	end  int // of the current record

	timestampDelta int64
	offsetDelta    int64
	keyAt          int // where the key's length starts
}

// next moves to the next record and reports whether its fields fill it exactly.
// A failed read leaves i past the end, where every later read fails too, so one
// comparison checks them all.
func (c *cursor) next() bool {
	length, i := varint(c.data, c.end, int32Bits)
	if length <= 0 || length > int64(len(c.data)-i) {
		return false
	}
	c.end = i + int(length)
	b := c.data[:c.end]

	c.timestampDelta, i = varint(b, i+1, int64Bits) // after the unused attributes
	c.offsetDelta, i = varint(b, i, int32Bits)
	c.keyAt = i
	keyLen, i := varint(b, i, int32Bits)
	valueLen, i := varint(b, i+int(max(keyLen, 0)), int32Bits)
	headers, i := varint(b, i+int(max(valueLen, 0)), int32Bits)
	if headers != 0 {
		i = skipHeaders(b, i, headers)
	}
	return i == len(b) && keyLen >= -1 && valueLen >= -1
}

// skipHeaders returns where count headers end, or a place past b if they are malformed.
func skipHeaders(b []byte, i int, count int64) int {
	for ; count > 0 && i < len(b); count-- {
		keyLen, keyAt := varint(b, i, int32Bits)
		valueLen, valueAt := varint(b, keyAt+int(max(keyLen, 0)), int32Bits)
		if keyLen < 0 || valueLen < -1 {
			break
		}
		i = valueAt + int(max(valueLen, 0))
	}
	if count != 0 {
		return len(b) + 1
	}
	return i
}

func (c *cursor) hasKey() bool {
	length, _ := varint(c.data, c.keyAt, int32Bits)
	return length >= 0
}

func (c *cursor) offset(b Batch) Offset { return b.BaseOffset() + Offset(c.offsetDelta) }

func (c *cursor) timestamp(b Batch) int64 {
	if b.AppendTime() {
		return b.MaxTimestamp()
	}
	return b.FirstTimestamp() + c.timestampDelta
}

// record decodes the record that next has accepted.
func (c *cursor) record(b Batch) Record {
	r := Record{Offset: c.offset(b), Timestamp: c.timestamp(b)}
	i := c.keyAt
	r.Key, i = varbytes(c.data, i)
	r.Value, i = varbytes(c.data, i)
	headers, i := varint(c.data, i, int32Bits)
	for range headers {
		var key, value []byte
		key, i = varbytes(c.data, i)
		value, i = varbytes(c.data, i)
		r.Headers = append(r.Headers, Header{string(key), value})
	}
	return r
}

// The bits that a varint's longest form has room for.
const (
	int32Bits = 5 * 7
	int64Bits = 10 * 7
)

// varint reads a zigzag varint at b[i:] and returns the place after it, or a
// place past b if there is none. It is small enough to be inlined.
func varint(b []byte, i int, bits uint) (v int64, next int) {
	var u uint64
	for shift := uint(0); shift < bits && uint(i) < uint(len(b)); shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, len(b) + 1
}

// varbytes reads a length and that many bytes, which must be there.
func varbytes(b []byte, i int) (field []byte, next int) {
	length, i := varint(b, i, int32Bits)
	if length < 0 {
		return nil, i
	}
	next = i + int(length)
	return b[i:next:next], next
}

// Records yields an intact batch's records, or an error that ends them. Their
// bytes belong to b or to c, and last until c is next used.
func (c *Checker) Records(b Batch, maxInflated int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := c.visit(b, maxInflated, func(at cursor) bool { return yield(at.record(b), nil) })
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// FindTime finds an intact batch's first record whose offset is at least from
// and whose timestamp is at least ts.
func (c *Checker) FindTime(b Batch, ts int64, from Offset, maxInflated int) (offset Offset, timestamp int64, found bool, err error) {
	if b.MaxTimestamp() < ts || b.NextOffset() <= from {
		return 0, 0, false, nil
	}
	err = c.visit(b, maxInflated, func(at cursor) bool {
		if at.offset(b) >= from && at.timestamp(b) >= ts {
			offset, timestamp, found = at.offset(b), at.timestamp(b), true
		}
		return !found
	})
	return offset, timestamp, found, err
}

// visit calls each for b's records in turn, until it returns false.
func (c *Checker) visit(b Batch, maxInflated int, each func(cursor) bool) error {
	data, err := c.codecs.inflate(b.Codec(), b[HeaderSize:], maxInflated)
	if err != nil {
		return err
	}
	at := cursor{data: data}
	for range b.Count() {
		if !at.next() {
			return errFraming
		}
		if !each(at) {
			break
		}
	}
	return nil
}
