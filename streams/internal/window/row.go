package window

import (
	"encoding/binary"
	"errors"
	"math"
)

var errDamaged = errors.New("a row of the state is damaged; has something else written to the changelog?")

// A Span is a window's bounds. A session includes its End; other windows do not.
type Span struct {
	Start, End int64
}

// A Result is the aggregate of a key in a window. Unless it comes from a query, its slices are lent.
type Result struct {
	Key []byte
	Span
	Time  int64 // Of the latest record in the window.
	Value []byte
}

// Overhead is the most that any row takes beyond the key, value and attachment that it is given.
const Overhead = 96

// Later returns t + d, or the last time there is if that would overflow.
func Later(t, d int64) int64 { return min(t, math.MaxInt64-d) + d }

func appendTime(dst []byte, t int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(t)) }

func appendNumber(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendKeyed starts the key of a row in a table that is ordered by the record's key.
func appendKeyed(dst []byte, table byte, key []byte) []byte {
	return append(appendNumber(append(dst, table), int64(len(key))), key...)
}

// A reader takes fields off the front of a row. Past its end they are zero, and err is set.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) byte() byte {
	if len(r.rest) == 0 {
		r.err = errDamaged
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

func (r *reader) time() int64 {
	if len(r.rest) < 8 {
		r.err = errDamaged
		return 0
	}
	t := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return int64(t)
}

func (r *reader) number() int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.err = errDamaged
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

// A page holds copies of a few rows, so that the store can be changed while they are handled.
type page struct {
	rows []row
	data []byte
}

type row struct {
	key, value []byte
}

const (
	pageRows  = 512
	pageBytes = 256 << 10
)

func (p *page) reset() { p.rows, p.data = p.rows[:0], p.data[:0] }

func (p *page) full() bool { return len(p.rows) >= pageRows || len(p.data) >= pageBytes }

func (p *page) add(key, value []byte) { p.rows = append(p.rows, row{p.keep(key), p.keep(value)}) }

// keep returns a copy of b, never nil, that lasts until reset.
func (p *page) keep(b []byte) []byte {
	if len(b) == 0 {
		return []byte{}
	}
	p.data = append(p.data, b...)
	return p.data[len(p.data)-len(b) : len(p.data) : len(p.data)]
}
