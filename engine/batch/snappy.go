package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Snappy comes as one raw block, or in the framing of Java's xerial library:
//
//	magic [8] | version int32 | oldest compatible version int32 | (length int32, raw block)...
var xerialHeader = []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")

const (
	xerialMagicSize = 8
	xerialBlockSize = 64 << 10 // Twice Java's, which compresses further at the same speed.
)

var errSnappy = errors.New("not standard snappy")

func inflateSnappy(dst, src []byte, limit int) (_ []byte, err error) {
	if len(src) < len(xerialHeader) || !bytes.HasPrefix(src, xerialHeader[:xerialMagicSize]) {
		return inflateSnappyBlock(dst, src, limit)
	}
	if version := int32(binary.BigEndian.Uint32(src[xerialMagicSize:])); version < 1 {
		return dst, errSnappy
	}
	for src = src[len(xerialHeader):]; len(src) > 0 && err == nil; {
		if len(src) < 4 {
			return dst, errTruncated
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if end > len(src) {
			return dst, errTruncated
		}
		dst, err = inflateSnappyBlock(dst, src[4:end], limit)
		src = src[end:]
	}
	return dst, err
}

func inflateSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	declared, n := binary.Uvarint(block)
	if n <= 0 || n > binary.MaxVarintLen32 {
		return dst, errSnappy
	}
	size := int(declared)
	if size > limit-len(dst) {
		return dst, ErrTooLarge
	}
	if measureSnappy(block[n:]) != size {
		return dst, errSnappy
	}
	dst = grow(dst, size, limit)
	end := len(dst) + size
	_, err := snappy.Decode(dst[len(dst):end], block)
	return dst[:end], err
}

// measureSnappy returns the size that a block's elements inflate to, or -1 if
// they are not snappy's. The decoder alone will not do: it also reads S2, whose
// copies from offset 0 would stop every Java consumer at this batch.
func measureSnappy(b []byte) int {
	size, i := 0, 0
	for i < len(b) {
		tag := int(b[i])
		length, offset := tag>>2+1, 0
		switch kind := tag & 3; {
		case kind == 0:
			if extra := length - 60; extra > 0 {
				length = littleEndian(b[i+1:], extra) + 1
				i += extra
			}
			i += 1 + length
			size += length
			continue
		case kind == 1 && i+1 < len(b):
			length, offset = tag>>2&7+4, tag>>5<<8|int(b[i+1])
			i += 2
		case kind == 2 && i+2 < len(b):
			offset = int(b[i+1]) | int(b[i+2])<<8
			i += 3
		case kind == 3:
			offset = littleEndian(b[i+1:], 4)
			i += 5
		}
		if offset == 0 || offset > size {
			return -1
		}
		size += length
	}
	if i != len(b) {
		return -1
	}
	return size
}

// littleEndian reads n bytes, or as many as there are.
func littleEndian(b []byte, n int) (v int) {
	for i, c := range b[:min(n, len(b))] {
		v |= int(c) << (8 * i)
	}
	return v
}

// deflateSnappy writes xerial's framing, as Kafka does. The snappy package's own
// Encode is S2's thorough mode, which takes 1.7 times as long to save a tenth.
func deflateSnappy(dst, src []byte) []byte {
	dst = append(dst, xerialHeader...)
	for chunk := range slices.Chunk(src, xerialBlockSize) {
		dst = slices.Grow(dst, 4+snappy.MaxEncodedLen(len(chunk)))
		block := s2.EncodeSnappy(dst[len(dst)+4:cap(dst)], chunk)
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(block)))[:len(dst)+4+len(block)]
	}
	return dst
}
