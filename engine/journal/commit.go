package journal

import (
	"encoding/binary"

	"millrace/engine/batch"
	"millrace/engine/format"
)

// A commit is a header, then entries, then zeros up to the next block:
//
//	0     4        8      16         24                    32
//	| crc | length | salt | sequence | last known durable  | entries ...
//
// An entry is a header, then its payload:
//
//	0     4             8        12      28          32        36         44     52     60            68     69
//	| crc | payload crc | length | topic | partition | segment | position | base | next | durable end | gaps |
//
// Header and payload have their own checksums, so damage to a payload, which is
// most of the file, can be laid to one partition.
const (
	lengthAt         = 4
	saltAt           = 8
	seqAt            = 16
	durableAt        = 24
	commitHeaderSize = 32
	entryHeaderSize  = 69
)

// An Entry says that a partition's log is durable below DurableEnd and, if it
// has a payload, that those bytes belong in a segment.
type Entry struct {
	Topic      [16]byte
	Partition  int32
	Segment    int32
	Position   int64
	Base, Next batch.Offset // The log ended at Base before the payload, and at Next after it.
	DurableEnd batch.Offset
	// Gaps says that the batches in [Base, Next) need not be consecutive. Without a
	// payload, it also says that they are synced in the segment.
	Gaps bool
}

// A Commit gathers the entries of one journal write.
type Commit struct {
	buf  format.Writer
	room int
	seed uint32
}

// Reset begins the commit for the place at, in buf, whose length bounds it.
// Every earlier commit must be durable by the time this one is written.
func (c *Commit) Reset(at Cursor, buf []byte) {
	c.buf, c.room = buf[:0], len(buf)
	c.buf.Int64(0) // Checksum and length.
	c.buf.Int64(at.Salt)
	c.buf.Int64(at.Seq)
	c.buf.Int64(at.Seq - 1)
	c.seed = seed(c.buf)
}

// Empty reports whether c has no entry.
func (c *Commit) Empty() bool { return len(c.buf) == commitHeaderSize }

// Fits reports whether there is room for an entry with that many bytes of payload.
func (c *Commit) Fits(payload int) bool { return len(c.buf)+entryHeaderSize+payload <= c.room }

// Add appends an entry that Fits, and returns its copy of the pieces of the payload.
func (c *Commit) Add(e Entry, payload [][]byte) []byte {
	start := len(c.buf)
	c.buf = c.buf[:start+entryHeaderSize]
	for _, piece := range payload {
		c.buf = append(c.buf, piece...)
	}
	copied := c.buf[start+entryHeaderSize:]

	header := c.buf[start:start]
	header.Int32(0)
	header.Int32(int32(format.Checksum(c.seed, copied)))
	header.Count(len(copied))
	header.UUID(e.Topic)
	header.Int32(e.Partition)
	header.Int32(e.Segment)
	header.Int64(e.Position)
	header.Int64(int64(e.Base))
	header.Int64(int64(e.Next))
	header.Int64(int64(e.DurableEnd))
	header.Bool(e.Gaps)
	putChecksum(header, c.seed)
	return copied
}

// Seal returns the whole blocks to write.
func (c *Commit) Seal() []byte {
	binary.BigEndian.PutUint32(c.buf[lengthAt:], uint32(len(c.buf)))
	putChecksum(c.buf[:commitHeaderSize], 0)
	blocks := c.buf[:padded(len(c.buf))]
	clear(blocks[len(c.buf):])
	return blocks
}

// commitHeader is the header of a commit that was read back.
type commitHeader struct {
	length       int
	seq, durable int64
}

// parseHeader accepts only a header written in the same run as the cursor.
func parseHeader(block []byte, run Cursor) (h commitHeader, ok bool) {
	field := func(at int) int64 { return int64(binary.BigEndian.Uint64(block[at:])) }
	if field(saltAt) != run.Salt || !checksumHolds(block[:commitHeaderSize], 0) {
		return h, false
	}
	h = commitHeader{int(binary.BigEndian.Uint32(block[lengthAt:])), field(seqAt), field(durableAt)}
	return h, h.length >= commitHeaderSize && h.length <= run.MaxCommit()
}

// A Found is an entry that was read back.
type Found struct {
	Entry
	// Payload is valid until the visitor returns.
	Payload []byte
	// Damaged means that the commit was durable but this payload, now nil, is lost.
	Damaged bool
}

// parseEntries appends the entries of a whole commit. It reports false if the
// header of one is bad, since nothing after that can be found.
func parseEntries(found []Found, commit []byte) (_ []Found, ok bool) {
	seed := seed(commit)
	for rest := commit[commitHeaderSize:]; len(rest) > 0; {
		if len(rest) < entryHeaderSize || !checksumHolds(rest[:entryHeaderSize], seed) {
			return found, false
		}
		r := format.NewReader(rest[4:entryHeaderSize])
		checksum, length := uint32(r.Int32()), int(r.Int32())
		f := Found{Entry: Entry{
			Topic: r.UUID(), Partition: r.Int32(), Segment: r.Int32(), Position: r.Int64(),
			Base: batch.Offset(r.Int64()), Next: batch.Offset(r.Int64()), DurableEnd: batch.Offset(r.Int64()), Gaps: r.Bool(),
		}}
		rest = rest[entryHeaderSize:]
		if length < 0 || length > len(rest) {
			return found, false
		}
		f.Payload, rest = rest[:length], rest[length:]
		if format.Checksum(seed, f.Payload) != checksum {
			f.Payload, f.Damaged = nil, true
		}
		found = append(found, f)
	}
	return found, true
}
