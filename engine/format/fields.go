package format

import (
	"encoding/binary"
	"fmt"
)

// A Writer appends big-endian fields to itself.
type Writer []byte

// Bool appends one byte.
func (w *Writer) Bool(v bool) {
	*w = append(*w, 0)
	if v {
		(*w)[len(*w)-1] = 1
	}
}

// Int32 appends four bytes.
func (w *Writer) Int32(v int32) { *w = binary.BigEndian.AppendUint32(*w, uint32(v)) }

// Int64 appends eight bytes.
func (w *Writer) Int64(v int64) { *w = binary.BigEndian.AppendUint64(*w, uint64(v)) }

// UUID appends sixteen bytes.
func (w *Writer) UUID(v [16]byte) { *w = append(*w, v[:]...) }

// Count appends the number of elements that follow.
func (w *Writer) Count(n int) { w.Int32(int32(n)) }

// Text appends a string behind its length.
func (w *Writer) Text(s string) {
	w.Count(len(s))
	*w = append(*w, s...)
}

// A Reader takes back what a Writer appended. Past the end it returns zeros and
// remembers, so a parser checks once, with Finish.
type Reader struct {
	rest  []byte
	short bool
}

// NewReader reads fields from p.
func NewReader(p []byte) *Reader { return &Reader{rest: p} }

var zeros [16]byte

func (r *Reader) take(n int) []byte {
	if len(r.rest) < n {
		r.rest, r.short = nil, true
		return zeros[:n]
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.take(1)[0] != 0 }

// Int32 reads four bytes.
func (r *Reader) Int32() int32 { return int32(binary.BigEndian.Uint32(r.take(4))) }

// Int64 reads eight bytes.
func (r *Reader) Int64() int64 { return int64(binary.BigEndian.Uint64(r.take(8))) }

// UUID reads sixteen bytes.
func (r *Reader) UUID() [16]byte { return [16]byte(r.take(16)) }

// Count reads a number of elements. It never returns more than the bytes that
// remain, so a lying count cannot make a parser allocate or spin.
func (r *Reader) Count() int {
	n := int(r.Int32())
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return 0
	}
	return n
}

// Text reads a string behind its length.
func (r *Reader) Text() string { return string(r.take(r.Count())) }

// Short reports whether a field was missing.
func (r *Reader) Short() bool { return r.short }

// Finish reports whether the fields used up the bytes exactly.
func (r *Reader) Finish() error {
	if r.short || len(r.rest) > 0 {
		return fmt.Errorf("%w: its fields do not match its length", ErrDamaged)
	}
	return nil
}
