package state

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"millrace/coordinator/metadata"
)

// MaxText is the most bytes that a string in a record can have.
const MaxText = math.MaxInt16

// ownTag marks a tagged field that Kafka does not have, and so skips.
const ownTag = 1000

// A codec moves fields to or from Kafka's encoding, so one function describes a
// layout for both directions. Writing never changes a field, and reading copies.
type codec struct {
	reading  bool
	flexible bool // Lengths are varints, and structs end in tagged fields (KIP-482).
	in       kbin.Reader
	out      []byte
	invalid  bool
	newer    int16 // The version that was read, if this program predates it.
}

func (c *codec) ok() bool { return !c.invalid && c.in.Ok() }

func move[T any](c *codec, v *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if c.reading {
		*v = read(&c.in)
	} else {
		c.out = write(c.out, *v)
	}
}

func (c *codec) int8(v *int8)   { move(c, v, (*kbin.Reader).Int8, kbin.AppendInt8) }
func (c *codec) int16(v *int16) { move(c, v, (*kbin.Reader).Int16, kbin.AppendInt16) }
func (c *codec) int32(v *int32) { move(c, v, (*kbin.Reader).Int32, kbin.AppendInt32) }
func (c *codec) int64(v *int64) { move(c, v, (*kbin.Reader).Int64, kbin.AppendInt64) }

func (c *codec) uvarint(v *uint32) { move(c, v, (*kbin.Reader).Uvarint, kbin.AppendUvarint) }

func (c *codec) topicID(id *metadata.TopicID) {
	move(c, (*[16]byte)(id), (*kbin.Reader).Uuid, kbin.AppendUuid)
}

// count moves the length of a list or of bytes. Null is -1.
func (c *codec) count(n int) int {
	if c.flexible {
		v := uint32(n + 1)
		c.uvarint(&v)
		return int(v) - 1
	}
	v := int32(n)
	c.int32(&v)
	return int(v)
}

// nullable moves a string, and returns whether it is other than null.
func (c *codec) nullable(s *string, present bool) bool {
	n := len(*s)
	if !present {
		n = -1
	}
	c.invalid = c.invalid || n > MaxText
	if c.flexible {
		n = c.count(n)
	} else {
		short := int16(n)
		c.int16(&short)
		n = int(short)
	}
	switch {
	case n > MaxText:
		c.invalid = true
	case !c.reading:
		c.out = append(c.out, *s...)
	case n > 0:
		*s = string(c.in.Span(n))
	}
	return n >= 0
}

func (c *codec) text(s *string) { c.nullable(s, true) }

// textOrNull stores an empty string as null.
func (c *codec) textOrNull(s *string) { c.nullable(s, *s != "") }

func (c *codec) optional(p **string) {
	var s string
	if *p != nil {
		s = **p
	}
	if c.nullable(&s, *p != nil) && c.reading {
		*p = &s
	}
}

func (c *codec) bytes(b *[]byte) {
	if n := c.count(len(*b)); !c.reading {
		c.out = append(c.out, *b...)
	} else if n > 0 {
		*b = bytes.Clone(c.in.Span(n))
	}
}

func list[T any](c *codec, items *[]T, fields func(*T)) {
	n := c.count(len(*items))
	for i := 0; i < n && c.ok(); i++ {
		if c.reading {
			*items = append(*items, *new(T))
		}
		fields(&(*items)[i])
	}
}

// A tag is an optional field at the end of a flexible struct.
type tag struct {
	id      uint32
	present bool
	fields  func()
}

// tags ends a struct. Unknown tags are skipped.
func (c *codec) tags(known ...tag) {
	switch {
	case !c.flexible:
	case c.reading:
		c.readTags(known)
	default:
		c.writeTags(known)
	}
}

func (c *codec) writeTags(tags []tag) {
	count := len(c.out)
	c.out = append(c.out, 0)
	for _, t := range tags {
		if !t.present {
			continue
		}
		c.out[count]++
		c.out = kbin.AppendUvarint(c.out, t.id)
		start := len(c.out)
		t.fields()
		var size [binary.MaxVarintLen32]byte
		c.out = slices.Insert(c.out, start, binary.AppendUvarint(size[:0], uint64(len(c.out)-start))...)
	}
}

func (c *codec) readTags(known []tag) {
	for n := c.in.Uvarint(); n > 0 && c.ok(); n-- {
		id := c.in.Uvarint()
		field := c.in.Span(int(c.in.Uvarint()))
		if i := slices.IndexFunc(known, func(t tag) bool { return t.id == id }); i >= 0 {
			rest := c.in
			c.in = kbin.Reader{Src: field}
			known[i].fields()
			c.invalid, c.in = !c.ok(), rest
		}
	}
}

// version starts a value. It writes current, and returns the value's version. Of each
// kind, only the newest version is flexible.
func (c *codec) version(current, newest int16) int16 {
	if c.int16(&current); current > newest && c.ok() {
		c.newer = current
	}
	c.flexible = current == newest
	c.invalid = c.invalid || current < 0 || current > newest
	return current
}
