package journal

import (
	"encoding/binary"
	"math/bits"

	"millrace/engine/format"
	"millrace/netio"
)

// MinSize is the size of the smallest journal.
const MinSize = 16 * netio.BlockSize

// A Cursor names the place of one commit, written or to come.
type Cursor struct {
	Size int64 // Of the file; a multiple of the block size.
	Salt int64
	Seq  int64 // Counts commits from one.
	At   int64 // Bytes from the start of the first lap.
}

// Valid reports whether c could have been made by Advance.
func (c Cursor) Valid() bool {
	return c.Size >= MinSize && c.Size%netio.BlockSize == 0 && c.Seq > 0 &&
		c.At >= 0 && c.At%netio.BlockSize == 0 && c.leftInLap() >= int64(c.MaxCommit())
}

// Capacity is the length of one lap.
func (c Cursor) Capacity() int64 { return c.Size - netio.BlockSize }

// MaxCommit bounds one commit: a quarter of the file or 4 MiB, as a power of two.
func (c Cursor) MaxCommit() int { return min(4<<20, 1<<(bits.Len64(uint64(c.Size/4))-1)) }

// Pos is the position in the file.
func (c Cursor) Pos() int64 { return netio.BlockSize + c.At%c.Capacity() }

// Room is how long the commit at c may be without overwriting the one at tail.
func (c Cursor) Room(tail Cursor) int {
	return int(min(int64(c.MaxCommit()), c.Capacity()-(c.At-tail.At)))
}

// Advance is the cursor after a commit of n bytes. It begins a new lap when the
// largest commit might not fit, so no commit wraps and a reader need not guess.
func (c Cursor) Advance(n int) Cursor {
	c.Seq++
	c.At += int64(padded(n))
	if left := c.leftInLap(); left < int64(c.MaxCommit()) {
		c.At += left
	}
	return c
}

func (c Cursor) leftInLap() int64 { return c.Capacity() - c.At%c.Capacity() }

func padded(n int) int { return (n + netio.BlockSize - 1) &^ (netio.BlockSize - 1) }

// seed starts every checksum of the commit whose header is given.
func seed(header []byte) uint32 { return format.Checksum(0, header[saltAt:durableAt]) }

func putChecksum(p []byte, seed uint32) { binary.BigEndian.PutUint32(p, format.Checksum(seed, p[4:])) }

func checksumHolds(p []byte, seed uint32) bool {
	return binary.BigEndian.Uint32(p) == format.Checksum(seed, p[4:])
}
