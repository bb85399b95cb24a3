package load

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	for payload, sizes := range map[Payload][]int{
		PayloadRandom: {24, 25, 31, 47, 48, 49, 100, 1000},
		PayloadJSON:   {PayloadJSON.minSize(), 100, 300},
	} {
		for _, size := range sizes {
			values, value := newValueCodec(&Dataset{Payload: payload, RecordSize: size, Seed: 1}), make([]byte, size)
			wantID, wantDue := firstID(77)+12345, 90*time.Second
			values.fill(value, wantID, wantDue)
			if id, due, intact := values.parse(value); id != wantID || due != wantDue || !intact {
				t.Fatalf("%s of %d bytes came back as %v, %v, %v", payload, size, id, due, intact)
			}
			if payload == PayloadJSON && !json.Valid(value) {
				t.Errorf("not JSON: %s", value)
			}
			if _, _, intact := values.parse(value[:size-1]); intact {
				t.Errorf("%s of %d bytes may be cut short", payload, size)
			}
			for bit := range size * 8 {
				changed := bytes.Clone(value)
				changed[bit/8] ^= 1 << (bit % 8)
				if _, _, intact := values.parse(changed); intact {
					t.Fatalf("%s of %d bytes: bit %d is not checked", payload, size, bit)
				}
			}
		}
	}
}

func TestOnlyJSONCompresses(t *testing.T) {
	for _, size := range []int{100, 1000} {
		random, events := sampleValues(PayloadRandom, size), sampleValues(PayloadJSON, size)
		for _, codec := range []Compression{"gzip", "snappy", "lz4", "zstd"} {
			if ratio := compressedRatio(t, random, codec); ratio < 0.999 {
				t.Errorf("%s shrinks random values of %d bytes to %.3f", codec, size, ratio)
			}
			if ratio := compressedRatio(t, events, codec); ratio > 0.6 || ratio < 0.05 {
				t.Errorf("%s shrinks JSON values of %d bytes to %.3f", codec, size, ratio)
			}
		}
	}
}

func sampleValues(payload Payload, size int) []byte {
	values, plain := newValueCodec(&Dataset{Payload: payload, RecordSize: size, Seed: 1}), make([]byte, 100_000)
	for i := range len(plain) / size {
		values.fill(plain[i*size:][:size], recordID(i), time.Duration(i)*time.Microsecond)
	}
	return plain
}

func compressedRatio(t *testing.T, plain []byte, codec Compression) float64 {
	t.Helper()
	compressor, err := kgo.DefaultCompressor(codec.codec())
	if err != nil {
		t.Fatal(err)
	}
	packed, _ := compressor.Compress(new(bytes.Buffer), plain)
	return float64(len(packed)) / float64(len(plain))
}
