package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

func keepAll(Keyed) bool { return true }

func TestSiftRefusesOffsetsOutsideTheBatch(t *testing.T) {
	var w Builder
	w.Add(Record{Key: []byte("k")})
	b := w.Build()
	const atOffsetDelta = HeaderSize + 3 // After the length, attributes and timestamp delta.
	for _, zigzag := range []byte{1, 2} {
		b[atOffsetDelta] = zigzag
		if _, err := new(Sieve).Sift(b, keepAll); !errors.Is(err, errOffsets) {
			t.Errorf("a delta encoded as %d gave %v", zigzag, err)
		}
	}
}

func TestSiftBoundsWhatItInflates(t *testing.T) {
	var sieve Sieve
	const valueBytes, most = 1 << 20, rebuildGrowth * leastAdmitted
	b, zeros := build(Zstd, Record{})[:HeaderSize], sieve.codecs.zstd.deflate(nil, make([]byte, valueBytes), 0)
	for i := range int32(most / valueBytes) { // Each record is two frames. Its last zero counts its headers.
		fields := binary.AppendVarint([]byte{zigzagNull}, valueBytes-1)
		head := append(sieve.appendHead(nil, 0, int64(i), len(fields)+valueBytes), fields...)
		b = append(sieve.codecs.zstd.deflate(b, head, 0), zeros...)
		b.putInt32(atLastOffsetDelta, i)
		b.putInt32(atCount, i+1)
	}
	if _, err := sieve.Sift(b, keepAll); !errors.Is(err, ErrTooLarge) {
		t.Errorf("%d bytes were inflated to %d: %v", len(b), sieve.Inflated(), err)
	}
	b.putInt32(atCount, b.Count()-1)
	if _, err := sieve.Sift(b, keepAll); err != nil || sieve.Inflated() < most-valueBytes {
		t.Errorf("one record less was inflated to %d: %v", sieve.Inflated(), err)
	}
}

func TestLargeBatchIsSiftedInLittleMemory(t *testing.T) {
	records := []Record{
		{Key: []byte("old"), Value: make([]byte, 1<<20)},
		{Offset: 1, Timestamp: 9, Key: []byte("large"), Value: make([]byte, 6*leastHeld), Headers: []Header{{"h", []byte("v")}}},
		{Offset: 2, Key: []byte("gone")},
	}
	plain := build(None, records...)
	for codec := Gzip; codec <= Zstd; codec++ {
		var sieve Sieve
		b := new(codecs).assemble(slices.Clone(plain[:HeaderSize]), plain[HeaderSize:], codec, 0)
		sifting := allocated(func() {
			if kept, err := sieve.Sift(b, func(k Keyed) bool { return k.Offset > 0 }); kept != 2 || err != nil {
				t.Fatalf("%v: kept %d: %v", codec, kept, err)
			}
		})
		rebuilding := allocated(func() { b = sieve.Rebuild(b, 1<<50) })
		if max(sifting, rebuilding) > 5*leastHeld {
			t.Errorf("%v: sifting took %d MiB, and rebuilding %d", codec, sifting>>20, rebuilding>>20)
		}
		want := records[1:]
		for got, err := range new(Checker).Records(b, len(plain)) {
			if err != nil || !reflect.DeepEqual(got, want[0]) {
				t.Fatalf("%v: the record at %d has changed: %v", codec, want[0].Offset, err)
			}
			want = want[1:]
		}
		if len(want) > 0 || !b.Intact() {
			t.Errorf("%v: %d records are missing from %x", codec, len(want), b[:HeaderSize])
		}
	}
}

func TestWhatCannotBeStreamedNeedsAHigherLimit(t *testing.T) {
	large := make([]byte, rebuildGrowth*leastHeld+1)
	plain := build(None, Record{Value: large})
	for name, b := range map[string]Batch{
		"key":          build(LZ4, Record{Key: large}),
		"snappy block": packed(plain, Snappy, snappy.Encode(nil, plain[HeaderSize:])),
		"zstd window":  packed(plain, Zstd, withWindow(t, 32<<20, plain[HeaderSize:])),
	} {
		if _, err := new(Sieve).Sift(b, keepAll); !errors.Is(err, ErrTooLarge) {
			t.Errorf("a large %s gave %v", name, err)
		}
		if kept, err := (&Sieve{Admitted: 2 * leastHeld}).Sift(b, keepAll); kept != 1 || err != nil {
			t.Errorf("with twice the limit, a large %s gave %d records: %v", name, kept, err)
		}
	}
}

func TestRebuildGivesUpABatchThatSwells(t *testing.T) {
	noise := make([]byte, streamWindow+1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	plain := build(None, Record{Value: bytes.Repeat(noise, 3)})
	b := packed(plain, Zstd, withWindow(t, 2*streamWindow, plain[HeaderSize:]))
	var sieve Sieve
	if _, err := sieve.Sift(b, keepAll); err != nil {
		t.Fatal(err)
	}
	if rebuilt := sieve.Rebuild(b, 1); rebuilt != nil {
		t.Errorf("%d bytes became %d", len(b), len(rebuilt))
	}
}

func TestStreamRefusesRecordsThatAreCutShort(t *testing.T) {
	plain := build(None, Record{Key: []byte("key"), Value: []byte("value")}, Record{Timestamp: 1 << 40})
	for codec := Gzip; codec <= Zstd; codec++ {
		for end := HeaderSize; end < len(plain); end++ {
			b := new(codecs).assemble(slices.Clone(plain[:HeaderSize]), plain[HeaderSize:end], codec, 0)
			if _, err := new(Sieve).siftStream(b, keepAll); err == nil {
				t.Errorf("%v: %d bytes of %d were taken", codec, end, len(plain))
			}
		}
	}
}

func packed(plain Batch, codec Codec, records []byte) Batch {
	b := slices.Concat(plain[:HeaderSize], records)
	b[atFlags] |= byte(codec)
	b.seal()
	return b
}

func withWindow(t *testing.T, window int, src []byte) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	if err != nil {
		t.Fatal(err)
	}
	return encoder.EncodeAll(src, nil)
}
