package recordjson

import (
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

const timestampLayout = "2006-01-02T15:04:05.000Z07:00"

// A Record is ready for encoding/json.
type Record struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp string `json:"timestamp"`
	Pair
	Headers []Pair `json:"headers"`
}

// A Pair holds bytes that are not UTF-8 in base64, under a name of their own.
type Pair struct {
	Key         *string `json:"key"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// From loses nothing that a producer can set.
func From(r *kgo.Record) Record {
	headers := make([]Pair, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = newPair([]byte(h.Key), h.Value)
	}
	return Record{r.Topic, r.Partition, r.Offset, Timestamp(r), newPair(r.Key, r.Value), headers}
}

// Timestamp writes a record's time in UTC, to the millisecond.
func Timestamp(r *kgo.Record) string { return Time(r).UTC().Format(timestampLayout) }

// Time is that of a fetched record. The client multiplies its milliseconds by 10⁶, which wraps
// outside the years 1678 to 2262. That is 2⁶ times an odd number, so the low 58 bits, which
// span four million years each way, can be had back.
func Time(r *kgo.Record) time.Time {
	const inverse = 0x10fb65668c26139 // Of 15625, modulo 2⁵⁸.
	return time.UnixMilli(r.Timestamp.UnixNano() * inverse >> 6)
}

func newPair(key, value []byte) (p Pair) {
	p.Key, p.KeyBase64 = textOrBinary(key)
	p.Value, p.ValueBase64 = textOrBinary(value)
	return p
}

func textOrBinary(b []byte) (*string, []byte) {
	if b == nil || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}
