package batch

// A cursor walks uncompressed records without copying or allocating.
type cursor struct {
	data []byte
	end  int // of the current record

	timestampDelta int64
	offsetDelta    int64
	keyAt          int // where the key's length starts
}

// next moves to the next record and reports whether its fields fill it exactly.
// It runs for every produced record, so it first tries the usual case, in which
// each varint is short, and leaves every doubt to nextSlowly.
func (c *cursor) next() bool {
	b := c.data
	length, i := shortVarint(b, c.end)
	end := i + length>>1
	timestampDelta, i := shortVarint(b, i+1)
	offsetDelta, keyAt := shortVarint(b, i)
	keyLen, i := shortVarint(b, keyAt)
	valueLen, i := shortVarint(b, i+keyLen>>1) // Null halves to 0.
	headers, i := shortVarint(b, i+valueLen>>1)
	if headers != 0 {
		i = skipHeaders(b, i, int64(headers>>1))
	}
	negative := (length|offsetDelta|headers)&1 != 0 || keyLen&1 != 0 && keyLen != zigzagNull || valueLen&1 != 0
	if negative || i != end || end > len(b) {
		return c.nextSlowly()
	}
	c.end, c.keyAt = end, keyAt
	c.timestampDelta, c.offsetDelta = int64(timestampDelta>>1^-(timestampDelta&1)), int64(offsetDelta>>1)
	return true
}

const zigzagNull = 1

// shortVarint reads a varint of up to two bytes, still in zigzag form. It fails as varint does.
func shortVarint(b []byte, i int) (zigzag, next int) {
	if uint(i) < uint(len(b)) && b[i] < 0x80 {
		return int(b[i]), i + 1
	}
	if uint(i+1) < uint(len(b)) && b[i+1] < 0x80 {
		return int(b[i]&0x7f) | int(b[i+1])<<7, i + 2
	}
	return 0, len(b) + 1
}

// nextSlowly is next for any record. A failed read leaves i past the end, where
// every later read fails too, so one comparison checks them all.
func (c *cursor) nextSlowly() bool {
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
