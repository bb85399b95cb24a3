package load

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"time"
)

// A Payload is a kind of record value.
type Payload string

// The payloads.
const (
	PayloadRandom Payload = "random" // incompressible
	PayloadJSON   Payload = "json"   // compressible, like an application's events
)

func (p Payload) minSize() int {
	if p == PayloadJSON {
		return len(jsonHead) + 1
	}
	return stampSize + 8
}

const (
	sequenceBits = 44
	maxSequence  = 1<<sequenceBits - 1
	maxStreams   = 1 << (64 - sequenceBits)
)

// A recordID is a stream and, in its low bits, a place in that stream.
type recordID uint64

func firstID(stream int) recordID   { return recordID(stream) << sequenceBits }
func (id recordID) stream() int     { return int(id >> sequenceBits) }
func (id recordID) sequence() int64 { return int64(id & maxSequence) }

// A valueCodec makes values and recognises them. Every byte of a value follows
// from the seed, the record's id and the time at which it was due.
type valueCodec interface {
	fill(value []byte, id recordID, due time.Duration)
	// parse reports whether value is exactly what fill makes of id and due.
	parse(value []byte) (id recordID, due time.Duration, intact bool)
}

func newValueCodec(d *Dataset) valueCodec {
	rng := rand.New(rand.NewPCG(d.Seed, 0))
	if d.Payload == PayloadJSON {
		return newJSONValues(rng, d.RecordSize)
	}
	return newRandomValues(rng, d.RecordSize)
}

// mix is a fast hash of two words.
func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return hi ^ lo
}

const stampSize = 16

// randomValues are a stamp and a body:
//
//	| id and due time, scrambled: 16 | noise, each word XORed with a hash of the stamp |
//
// No two records share a run of bytes, so no codec gains anything, yet making or
// checking one is a single pass that touches no memory but its own and the noise.
type randomValues struct {
	size  int
	salt  uint64
	noise []uint64 // One word for each whole word of the body, and one for the rest.
}

func newRandomValues(rng *rand.Rand, size int) *randomValues {
	r := &randomValues{size: size, salt: rng.Uint64(), noise: make([]uint64, (size-stampSize)/8+1)}
	for i := range r.noise {
		r.noise[i] = rng.Uint64()
	}
	return r
}

var le = binary.LittleEndian

func (r *randomValues) fill(value []byte, id recordID, due time.Duration) {
	// Three Feistel rounds, which parse undoes.
	b := uint64(due) ^ mix(uint64(id), r.salt)
	a := uint64(id) ^ mix(b, r.salt)
	b ^= mix(a, r.salt)
	le.PutUint64(value, a)
	le.PutUint64(value[8:], b)

	key, body, noise := mix(a, b), value[stampSize:], r.noise
	for ; len(body) >= 32 && len(noise) >= 4; body, noise = body[32:], noise[4:] {
		le.PutUint64(body, noise[0]^key)
		le.PutUint64(body[8:], noise[1]^key)
		le.PutUint64(body[16:], noise[2]^key)
		le.PutUint64(body[24:], noise[3]^key)
	}
	for ; len(body) >= 8; body, noise = body[8:], noise[1:] {
		le.PutUint64(body, noise[0]^key)
	}
	for i, rest := 0, noise[0]^key; i < len(body); i, rest = i+1, rest>>8 {
		body[i] = byte(rest)
	}
}

func (r *randomValues) parse(value []byte) (recordID, time.Duration, bool) {
	if len(value) != r.size {
		return 0, 0, false
	}
	a, b := le.Uint64(value), le.Uint64(value[8:])
	key, body, noise := mix(a, b), value[stampSize:], r.noise
	b ^= mix(a, r.salt)
	id := a ^ mix(b, r.salt)
	due := b ^ mix(id, r.salt)

	var diff uint64
	for ; len(body) >= 32 && len(noise) >= 4; body, noise = body[32:], noise[4:] {
		diff |= (le.Uint64(body) ^ noise[0] ^ key) | (le.Uint64(body[8:]) ^ noise[1] ^ key) |
			(le.Uint64(body[16:]) ^ noise[2] ^ key) | (le.Uint64(body[24:]) ^ noise[3] ^ key)
	}
	for ; len(body) >= 8; body, noise = body[8:], noise[1:] {
		diff |= le.Uint64(body) ^ noise[0] ^ key
	}
	// The last few bytes are the top of the value's last word.
	unused := 64 - 8*uint(len(body))
	diff |= le.Uint64(value[len(value)-8:])>>unused<<unused ^ (noise[0]^key)<<unused
	return recordID(id), time.Duration(due), diff == 0
}
