package batch

import (
	"bytes"
	"errors"
	"slices"
	"testing"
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
	var w Builder
	w.Add(Record{Key: []byte("k"), Value: make([]byte, 1<<20)})
	plain := w.Build()
	var sieve Sieve
	frame := sieve.codecs.assemble(slices.Clone(plain[:HeaderSize]), plain[HeaderSize:], Zstd, 0)
	bomb := slices.Concat(frame[:HeaderSize], bytes.Repeat(frame[HeaderSize:], rebuildGrowth*leastAdmitted>>20))
	if _, err := sieve.Sift(frame, keepAll); err != nil {
		t.Fatal(err)
	}
	if _, err := sieve.Sift(bomb, keepAll); err == nil {
		t.Errorf("%d bytes were inflated to %d", len(bomb), sieve.Inflated())
	}
}
