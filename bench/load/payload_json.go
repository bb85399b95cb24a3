package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"time"
)

// jsonHead opens every JSON value: the record's id, its due time and a hash of
// both, in hexadecimal at the positions below.
const jsonHead = `{"id":"0000000000000000","due":"0000000000000000","sum":"00000000"`

const (
	jsonIDAt  = len(`{"id":"`)
	jsonDueAt = jsonIDAt + 16 + len(`","due":"`)
	jsonSumAt = jsonDueAt + 16 + len(`","sum":"`)

	// jsonTailBytes is far more than a batch, so that a codec sees few repeats.
	jsonTailBytes = 16 << 20
	maxJSONTails  = 1 << 14
)

// jsonValues are JSON objects: the head, then one of many prepared tails.
type jsonValues struct {
	salt  uint64
	tails [][]byte
}

func newJSONValues(rng *rand.Rand, size int) *jsonValues {
	j := &jsonValues{salt: rng.Uint64(), tails: make([][]byte, min(maxJSONTails, jsonTailBytes/size+1))}
	for i := range j.tails {
		j.tails[i] = jsonTail(rng, size-len(jsonHead))
	}
	return j
}

var (
	jsonKeys  = []string{"user", "event", "region", "item", "status", "device", "amount", "page"}
	jsonWords = []string{
		"view", "click", "purchase", "refund", "north", "south", "pending", "shipped",
		"mobile", "desktop", "search", "checkout", "basket", "account", "failed", "ok",
	}
)

// jsonTail makes as many fields as fit in size bytes, and closes the object.
func jsonTail(rng *rand.Rand, size int) []byte {
	tail := make([]byte, 0, size)
	var field []byte
	for i := 0; ; i++ {
		field = append(append(field[:0], `,"`...), jsonKeys[i%len(jsonKeys)]...)
		field = append(strconv.AppendInt(field, int64(i/len(jsonKeys)), 10), `":`...)
		if i%3 == 0 {
			field = strconv.AppendInt(field, rng.Int64N(100_000), 10)
		} else {
			field = append(append(append(field, '"'), jsonWords[rng.IntN(len(jsonWords))]...), '"')
		}
		if len(tail)+len(field) >= size {
			break
		}
		tail = append(tail, field...)
	}
	tail = append(tail, bytes.Repeat([]byte{' '}, size-len(tail)-1)...)
	return append(tail, '}')
}

// head writes a value's head, and returns the tail that belongs to it.
func (j *jsonValues) head(dst []byte, id recordID, due time.Duration) (tail []byte) {
	sum := mix(mix(uint64(id), j.salt), uint64(due))
	var raw [20]byte
	binary.BigEndian.PutUint64(raw[:], uint64(id))
	binary.BigEndian.PutUint64(raw[8:], uint64(due))
	binary.BigEndian.PutUint32(raw[16:], uint32(sum>>32))
	copy(dst, jsonHead)
	hex.Encode(dst[jsonIDAt:], raw[:8])
	hex.Encode(dst[jsonDueAt:], raw[8:16])
	hex.Encode(dst[jsonSumAt:], raw[16:])
	return j.tails[uint32(sum)%uint32(len(j.tails))]
}

func (j *jsonValues) fill(value []byte, id recordID, due time.Duration) {
	copy(value[len(jsonHead):], j.head(value, id, due))
}

func (j *jsonValues) parse(value []byte) (recordID, time.Duration, bool) {
	if len(value) < len(jsonHead) {
		return 0, 0, false
	}
	id, due := recordID(hexWord(value[jsonIDAt:])), time.Duration(hexWord(value[jsonDueAt:]))
	var head [len(jsonHead)]byte
	tail := j.head(head[:], id, due)
	return id, due, bytes.Equal(value[:len(head)], head[:]) && bytes.Equal(value[len(head):], tail)
}

// hexWord reads 16 digits. Bad ones give a word that does not encode back to them.
func hexWord(digits []byte) uint64 {
	var raw [8]byte
	_, _ = hex.Decode(raw[:], digits[:16])
	return binary.BigEndian.Uint64(raw[:])
}
