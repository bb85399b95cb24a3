package batch

import (
	"encoding/binary"
	"math/bits"
)

// An LZ4 block is sequences of literals and a match, of which the last has no match:
//
//	token: literals [4 bits], match - 4 [4 bits] | more of the first | literals | distance [2] | more of the second
const (
	lz4BlockSize    = 64 << 10
	lz4MinMatch     = 4
	lz4LastLiterals = 5  // No match reaches into them,
	lz4LastMatch    = 12 // and none starts nearer the end than this.
	lz4LongLength   = 15 // In a token: more follows.

	lz4HashBits   = 13
	lz4HashFactor = 0xcf1bbcdcb7a56463
	lz4Overrun    = 16 // How far a read or a copy may pass its end.
)

// An lz4Encoder is the fast level. It takes about 0.7 of the time of the library's, for about the
// same size: its table fits the first cache, and its arrays need few bounds checks.
type lz4Encoder struct {
	seen   [1 << lz4HashBits]uint16 // The last position with each hash.
	factor uint64                   // The hash's. Its low zeros shift out the bytes that do not count.
	in     [lz4BlockSize + lz4Overrun]byte
	out    [lz4BlockSize + lz4BlockSize/255 + 2*lz4Overrun]byte
}

// encode compresses up to lz4BlockSize bytes. The block is valid until the next call.
func (e *lz4Encoder) encode(src []byte) []byte {
	copy(e.in[:], src)
	clear(e.seen[:])
	e.factor = lz4HashFactor << (64 - 8*lz4HashedBytes(len(src)))
	size, done, n := len(src), 0, 0 // The first n bytes of out stand for the first done of in.
	for at := 1; at < size-lz4LastMatch; {
		// Two positions are tried with one branch, which is the one that mispredicts.
		word := e.word(at)
		slot, nextSlot := &e.seen[e.hash(word)], &e.seen[e.hash(word>>8)]
		from, nextFrom := int(*slot), int(*nextSlot)
		*slot, *nextSlot = uint16(at), uint16(at+1)
		diff, nextDiff := word^e.word(from), e.word(at+1)^e.word(nextFrom)
		if min(uint32(diff), uint32(nextDiff)) != 0 {
			at += 2 + (at-done)>>5 // Ever faster through what does not compress.
			continue
		}
		if uint32(diff) != 0 {
			at, from, diff = at+1, nextFrom, nextDiff
		}

		// The second word counts if all of the first agrees.
		match := equalBytes(diff)
		diff = e.word(at+8) ^ e.word(from+8)
		if match += equalBytes(diff) & -(match >> 3); match == 16 {
			for ; diff == 0 && at+match < size; match += equalBytes(diff) {
				diff = e.word(at+match) ^ e.word(from+match)
			}
		}
		match = min(match, size-lz4LastLiterals-at)

		literals, extra := at-done, match-lz4MinMatch
		e.out[n] = lz4Token(literals, extra)
		if n++; literals < lz4LongLength {
			*(*[lz4Overrun]byte)(e.out[n : n+lz4Overrun]) = [lz4Overrun]byte(e.in[done : done+lz4Overrun])
		} else {
			n = e.putLength(n, literals)
			copy(e.out[n:], e.in[done:at])
		}
		n += literals + 2
		binary.LittleEndian.PutUint16(e.out[n-2:n], uint16(at-from))
		n = e.putLength(n, extra)
		at += match
		done = at
	}
	e.out[n] = lz4Token(size-done, 0)
	return append(e.out[:e.putLength(n+1, size-done)], e.in[done:size]...)
}

func (e *lz4Encoder) word(at int) uint64 {
	at &= lz4BlockSize - 1 // It is already, but the compiler cannot tell.
	return binary.LittleEndian.Uint64(e.in[at : at+8])
}

// putLength writes at out[n:] what a token could not hold of a length, and returns where that ends.
func (e *lz4Encoder) putLength(n, length int) int {
	for length -= lz4LongLength; length >= 0; length -= 255 {
		e.out[n] = byte(min(length, 255))
		n++
	}
	return n
}

func lz4Token(literals, extra int) byte {
	return byte(min(literals, lz4LongLength)<<4 | min(extra, lz4LongLength))
}

func (e *lz4Encoder) hash(word uint64) uint64 { return word * e.factor >> (64 - lz4HashBits) }

// lz4HashedBytes is how much of a word its hash takes. A small block needs its
// short matches, while in a large one they hide long ones.
func lz4HashedBytes(size int) int {
	if size < lz4BlockSize*3/4 {
		return 5
	}
	return 6
}

// equalBytes counts the leading bytes in which two words agree, from their exclusive or.
func equalBytes(diff uint64) int { return bits.TrailingZeros64(diff) >> 3 }
