package wire

import (
	"encoding/binary"
	"math"
	"strings"
)

// maxLengthSize is the most that the length of a string, an array or bytes takes.
const maxLengthSize = binary.MaxVarintLen32

// A writer appends a response's fields in order.
type writer struct {
	buf      []byte
	start    int // of the frame
	flexible bool
}

// MaxResponseHeaderSize counts the size prefix, the correlation id and the tags.
const MaxResponseHeaderSize = 4 + 4 + 1

// beginResponse leaves room for the frame's size and writes its header.
func beginResponse(dst []byte, h Header, flexible bool) writer {
	w := writer{buf: dst, start: len(dst), flexible: flexible}
	w.int32(0)
	w.int32(h.CorrelationID)
	w.noTags()
	return w
}

// finish sets the frame's size, which includes bytes that the caller will splice in.
func (w *writer) finish(spliced int) []byte {
	binary.BigEndian.PutUint32(w.buf[w.start:], uint32(len(w.buf)-w.start-4+spliced))
	return w.buf
}

func (w *writer) int16(v int16) { w.buf = binary.BigEndian.AppendUint16(w.buf, uint16(v)) }
func (w *writer) int32(v int32) { w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(v)) }
func (w *writer) int64(v int64) { w.buf = binary.BigEndian.AppendUint64(w.buf, uint64(v)) }
func (w *writer) uvarint(v int) { w.buf = binary.AppendUvarint(w.buf, uint64(v)) }

// length writes the length of an array or of bytes; -1 is null.
func (w *writer) length(n int) {
	if w.flexible {
		w.uvarint(n + 1)
	} else {
		w.int32(int32(n))
	}
}

func (w *writer) stringLength(n int) {
	if w.flexible {
		w.uvarint(n + 1)
	} else {
		w.int16(int16(n))
	}
}

// message writes a nullable string: null if it is empty, and cut if it is too long.
func (w *writer) message(s string) {
	if s == "" {
		w.stringLength(-1)
		return
	}
	if len(s) > math.MaxInt16 {
		s = strings.ToValidUTF8(s[:math.MaxInt16], "")
	}
	w.stringLength(len(s))
	w.buf = append(w.buf, s...)
}

func (w *writer) noTags() {
	if w.flexible {
		w.buf = append(w.buf, 0)
	}
}
