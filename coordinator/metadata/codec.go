package metadata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"millrace/coordinator/settings"
)

// formatVersion is the newest layout. A list of records or a snapshot starts with the
// oldest version that can hold it, so a cluster that uses nothing new stays readable
// by the binary before.
const formatVersion = SecureFormat

// ErrNewer is wrapped by the error for data in a format that this build predates.
var ErrNewer = errors.New("written by a newer version of Millrace")

var (
	errMalformed = errors.New("malformed metadata")
	errOutgrown  = errors.New("the data needs a later version")
)

// A codec moves fields to or from bytes, so one function describes a layout for
// both directions. Encoding never writes to a field. After an error, decoding
// leaves every field zero.
//
//	number    zigzag varint
//	text      number of bytes, then the bytes
//	list      number of items, then the items
//	flag      the number 0 or 1
//	float     the number that has its IEEE 754 bits
//	id        16 bytes
type codec struct {
	decoding bool
	version  byte
	buf      []byte // What has been written, or what is left to read.
	err      error
}

func encode(fields func(*codec)) []byte {
	for version := byte(1); ; version++ {
		c := &codec{version: version, buf: []byte{version}}
		if fields(c); c.err == nil {
			return c.buf
		}
	}
}

func decode(data []byte, fields func(*codec)) error {
	switch {
	case len(data) == 0 || data[0] == 0:
		return errMalformed
	case data[0] > formatVersion:
		return fmt.Errorf("format %d: %w", data[0], ErrNewer)
	}
	c := &codec{decoding: true, version: data[0], buf: data[1:]}
	fields(c)
	if len(c.buf) > 0 {
		c.fail(errMalformed)
	}
	return c.err
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.buf, c.err = nil, err
	}
}

// since reports whether the layout has the fields that a version added. If it lacks them
// and they are in use, encoding starts again with the next version.
func (c *codec) since(version byte, inUse bool) bool {
	if c.version < version && inUse {
		c.fail(errOutgrown)
	}
	return c.version >= version
}

func (c *codec) take(n int) []byte {
	if n > len(c.buf) {
		c.fail(errMalformed)
		return nil
	}
	taken := c.buf[:n]
	c.buf = c.buf[n:]
	return taken
}

func number[T ~int8 | int16 | int32 | int64 | uint64](c *codec, v *T) {
	if !c.decoding {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
		return
	}
	n, size := binary.Varint(c.buf)
	if size <= 0 || int64(T(n)) != n {
		c.fail(errMalformed)
		return
	}
	*v, c.buf = T(n), c.buf[size:]
}

// length moves the count n of what follows. Each of those takes at least a byte.
func (c *codec) length(n int) int {
	count := int64(n)
	number(c, &count)
	if c.decoding && (count < 0 || count > int64(len(c.buf))) {
		c.fail(errMalformed)
		return 0
	}
	return int(count)
}

func (c *codec) text(s *string) {
	if n := c.length(len(*s)); c.decoding {
		*s = string(c.take(n))
	} else {
		c.buf = append(c.buf, *s...)
	}
}

func (c *codec) flag(b *bool) {
	var n int8
	if *b {
		n = 1
	}
	if number(c, &n); n != 0 && n != 1 {
		c.fail(errMalformed)
	} else if c.decoding {
		*b = n == 1
	}
}

func (c *codec) topicID(id *TopicID) { dirID(c, (*DirID)(id)) }

func dirID(c *codec, id *DirID) { c.fixed(id[:]) }

// fixed moves bytes whose number both sides know.
func (c *codec) fixed(b []byte) {
	if c.decoding {
		copy(b, c.take(len(b)))
	} else {
		c.buf = append(c.buf, b...)
	}
}

// bytes moves them as text.
func (c *codec) bytes(b *[]byte) {
	if n := c.length(len(*b)); c.decoding && n > 0 {
		*b = make([]byte, n)
	}
	c.fixed(*b)
}

func (c *codec) float(f *float64) {
	bits := math.Float64bits(*f)
	if number(c, &bits); c.decoding {
		*f = math.Float64frombits(bits)
	}
}

func list[T any](c *codec, items *[]T, fields func(*codec, *T)) {
	n := c.length(len(*items))
	for i := 0; i < n && c.err == nil; i++ {
		if c.decoding {
			var zero T
			*items = append(*items, zero)
		}
		fields(c, &(*items)[i])
	}
}

// values moves settings as a list of names and values, in order of name.
func (c *codec) values(v *settings.Values) {
	names := v.Names()
	list(c, &names, func(c *codec, name *string) {
		c.text(name)
		value := (*v)[*name]
		c.text(&value)
		if c.decoding {
			if *v == nil {
				*v = settings.Values{}
			}
			(*v)[*name] = value
		}
	})
}
