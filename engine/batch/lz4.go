package batch

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// An LZ4 frame, little-endian:
//
//	magic [4] | flags | block size code | content size [8]? | header checksum |
//	(length [4], block, checksum [4]?)... | 0 [4] | content checksum [4]?
//
// The library's frame reader takes megabytes on the block size code's word, and
// accepts frames that Java does not, so only its block decoder is used.
const (
	lz4Magic = 0x184d2204

	lz4Required        = 0x60 // version 1, independent blocks, no dictionary
	lz4BlockChecksum   = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04

	lz4Code64KiB = 4 << 4
	lz4Stored    = 1 << 31 // in a block's length: it is not compressed
)

var (
	errLZ4Frame    = errors.New("not one frame of independent blocks")
	errLZ4Block    = errors.New("a block is malformed")
	errLZ4Checksum = errors.New("a checksum is wrong")
)

// An lz4Frame is a frame being read.
type lz4Frame struct {
	rest        []byte
	flags       byte
	maxBlock    int
	contentSize uint64
}

func inflateLZ4(dst, src []byte, limit int) ([]byte, error) {
	f, err := openLZ4(src)
	for err == nil {
		length, ok := f.uint32()
		switch {
		case !ok:
			return dst, errTruncated
		case length == 0:
			return dst, f.finish(dst)
		}
		dst, err = f.inflateBlock(dst, length, limit)
	}
	return dst, err
}

func openLZ4(src []byte) (lz4Frame, error) {
	const smallestHeader = 7
	if len(src) < smallestHeader || binary.LittleEndian.Uint32(src) != lz4Magic {
		return lz4Frame{}, errLZ4Frame
	}
	f, code, end := lz4Frame{flags: src[4]}, src[5], smallestHeader
	if f.flags&^(lz4BlockChecksum|lz4ContentSize|lz4ContentChecksum) != lz4Required || code&^0x30 != lz4Code64KiB {
		return f, errLZ4Frame
	}
	if f.flags&lz4ContentSize != 0 {
		if end += 8; len(src) < end {
			return f, errTruncated
		}
		f.contentSize = binary.LittleEndian.Uint64(src[6:])
	}
	if src[end-1] != lz4HeaderChecksum(src[4:end-1]) {
		return f, errLZ4Checksum
	}
	f.rest, f.maxBlock = src[end:], 1<<(8+2*(code>>4))
	return f, nil
}

func lz4HeaderChecksum(descriptor []byte) byte { return byte(xxh32(descriptor) >> 8) }

func (f *lz4Frame) uint32() (v uint32, ok bool) {
	if len(f.rest) < 4 {
		return 0, false
	}
	v, f.rest = binary.LittleEndian.Uint32(f.rest), f.rest[4:]
	return v, true
}

// verify reads and checks data's checksum, if flag says that there is one.
func (f *lz4Frame) verify(flag byte, data []byte) bool {
	if f.flags&flag == 0 {
		return true
	}
	sum, ok := f.uint32()
	return ok && sum == xxh32(data)
}

func (f *lz4Frame) inflateBlock(dst []byte, length uint32, limit int) ([]byte, error) {
	stored, size := length&lz4Stored != 0, int(length&^lz4Stored)
	if size == 0 || size > min(len(f.rest), f.maxBlock) {
		return dst, errLZ4Block
	}
	block := f.rest[:size]
	f.rest = f.rest[size:]
	if !stored {
		size = measureLZ4(block)
	}
	switch {
	case !f.verify(lz4BlockChecksum, block):
		return dst, errLZ4Checksum
	case size < 0 || size > f.maxBlock:
		return dst, errLZ4Block
	case size > limit-len(dst):
		return dst, ErrTooLarge
	}
	dst = grow(dst, size, limit)
	if stored {
		return append(dst, block...), nil
	}
	n, err := lz4.UncompressBlock(block, dst[len(dst):len(dst)+size])
	return dst[:len(dst)+n], err
}

func (f *lz4Frame) finish(content []byte) error {
	switch {
	case !f.verify(lz4ContentChecksum, content):
		return errLZ4Checksum
	case f.flags&lz4ContentSize != 0 && f.contentSize != uint64(len(content)):
		return errWrongSize
	case len(f.rest) > 0:
		return errLZ4Frame
	}
	return nil
}

// measureLZ4 returns the size that a block's sequences inflate to, or -1 if they
// do not end in the literals that the reference decoder insists on.
func measureLZ4(b []byte) int {
	size := 0
	for i := 0; i < len(b); {
		token := int(b[i])
		literals, next := lz4Length(b, i+1, token>>4)
		i = next + literals
		if i == len(b) && (size == 0 || literals >= lz4LastLiterals) {
			return size + literals
		}
		match, next := lz4Length(b, i+2, token&15) // after the offset
		i = next
		size += literals + match + lz4MinMatch
	}
	return -1
}

// lz4Length adds to a token's four-bit length the bytes at b[i:] that extend it.
func lz4Length(b []byte, i, length int) (total, next int) {
	for more := length == lz4LongLength; more && i < len(b); i++ {
		length += int(b[i])
		more = b[i] == 255
	}
	return length, i
}

type lz4Codec struct {
	fast *lz4Encoder
	high *lz4.CompressorHC
	out  []byte // For high.
}

func (c *lz4Codec) deflate(dst, src []byte, level int) []byte {
	dst = append(binary.LittleEndian.AppendUint32(dst, lz4Magic), lz4Required, lz4Code64KiB)
	dst = append(dst, lz4HeaderChecksum(dst[len(dst)-2:]))
	for chunk := range slices.Chunk(src, lz4BlockSize) {
		if block := c.compressBlock(chunk, level); len(block) == 0 || len(block) >= len(chunk) {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(chunk))|lz4Stored), chunk...)
		} else {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(block))), block...)
		}
	}
	return binary.LittleEndian.AppendUint32(dst, 0)
}

// compressBlock follows Kafka, whose default level of 9 means the fast
// compressor, while the others, from 1 to 17, search ever deeper.
func (c *lz4Codec) compressBlock(src []byte, level int) []byte {
	if level <= 0 || level == 9 {
		if c.fast == nil {
			c.fast = new(lz4Encoder)
		}
		return c.fast.encode(src)
	}
	if c.high == nil {
		c.high, c.out = new(lz4.CompressorHC), make([]byte, lz4.CompressBlockBound(lz4BlockSize))
	}
	c.high.Level = lz4.Level1 << (min(level, 17) / 2)
	n, err := c.high.CompressBlock(src, c.out)
	must(err)
	return c.out[:n]
}
