package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// Why a request cannot be decoded.
var (
	ErrMalformed       = errors.New("malformed request")
	ErrTooManyElements = errors.New("request has more elements than max.request.elements")
	ErrUnknownKey      = errors.New("unknown request key")
	ErrVersion         = errors.New("unsupported request version")
)

// A reader takes a request's fields in order. After its first failure every read
// returns zero, so callers check err once, and in their loops' conditions.
type reader struct {
	rest     []byte
	flexible bool // lengths are varints, and structs end in tagged fields (KIP-482)
	elements int  // how many more array elements and tagged fields are allowed
	err      error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) take(n int) []byte {
	if uint(n) > uint(len(r.rest)) {
		r.fail(ErrMalformed)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

var zeros [16]byte

// fixed is take for a field of at most 16 bytes. It returns n bytes even when it fails.
func (r *reader) fixed(n int) []byte {
	if b := r.take(n); b != nil {
		return b
	}
	return zeros[:n]
}

func (r *reader) int8() int8   { return int8(r.fixed(1)[0]) }
func (r *reader) int16() int16 { return int16(binary.BigEndian.Uint16(r.fixed(2))) }
func (r *reader) int32() int32 { return int32(binary.BigEndian.Uint32(r.fixed(4))) }
func (r *reader) int64() int64 { return int64(binary.BigEndian.Uint64(r.fixed(8))) }

func (r *reader) uvarint() int {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || v > math.MaxInt32 {
		r.fail(ErrMalformed)
		return 0
	}
	r.rest = r.rest[n:]
	return int(v)
}

// length reads the length of an array or of bytes, which is negative for null.
func (r *reader) length() int {
	if r.flexible {
		return r.uvarint() - 1
	}
	return int(r.int32())
}

func (r *reader) nullableBytes() []byte {
	if n := r.length(); n >= 0 {
		return r.take(n)
	}
	return nil
}

func (r *reader) nullableString() []byte {
	var n int
	if r.flexible {
		n = r.uvarint() - 1
	} else {
		n = int(r.int16())
	}
	if n > math.MaxInt16 {
		r.fail(ErrMalformed)
	}
	if n < 0 {
		return nil
	}
	return r.take(n)
}

func (r *reader) string() []byte {
	s := r.nullableString()
	if s == nil {
		r.fail(ErrMalformed)
	}
	return s
}

// spend charges n elements, each of at least one byte, to the request's allowance.
func (r *reader) spend(n int) int {
	switch {
	case n < 0 || n > len(r.rest):
		r.fail(ErrMalformed)
	case n > r.elements:
		r.fail(ErrTooManyElements)
	default:
		r.elements -= n
		return n
	}
	return 0
}

// array reads the length of an array that may not be null.
func (r *reader) array() int { return r.spend(r.length()) }

// tagCount reads how many tagged fields end a struct.
func (r *reader) tagCount() int {
	if !r.flexible {
		return 0
	}
	return r.spend(r.uvarint())
}

func (r *reader) tag() (tag int, value []byte) {
	tag = r.uvarint()
	return tag, r.take(r.uvarint())
}

func (r *reader) skipTags() {
	for n := r.tagCount(); n > 0 && r.err == nil; n-- {
		r.tag()
	}
}
