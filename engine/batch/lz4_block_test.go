package batch

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"pgregory.net/rapid"
)

// wantLZ4RoundTrip has the library decode src's block, and checks the rules for a block's end,
// which the library does not, and the reference decoder does.
func wantLZ4RoundTrip(t failer, e *lz4Encoder, src []byte) {
	t.Helper()
	block, got := e.encode(src), make([]byte, len(src))
	if n, err := lz4.UncompressBlock(block, got); err != nil || !bytes.Equal(got[:n], src) || measureLZ4(block) != len(src) {
		t.Fatalf("%d bytes came back as %d: %v", len(src), n, err)
	}
	for i, at := 0, 0; ; {
		token := int(block[i])
		literals, next := lz4Length(block, i+1, token>>4)
		if at += literals; at == len(src) {
			break
		}
		if at > len(src)-12 {
			t.Fatalf("a match starts at %d of %d", at, len(src))
		}
		match, next := lz4Length(block, next+literals+2, token&15)
		i, at = next, at+match+4
	}
	if !bytes.Equal(block, new(lz4Encoder).encode(src)) {
		t.Fatalf("the block of %d bytes depends on the one before it", len(src))
	}
}

func TestLZ4BlocksOfEveryShapeDecode(t *testing.T) {
	e, random := new(lz4Encoder), noise(lz4BlockSize)
	for n := 1; n < 600; n++ { // Past the second byte of a length.
		wantLZ4RoundTrip(t, e, make([]byte, n))
		wantLZ4RoundTrip(t, e, slices.Concat(random[:n], random[:n]))
		wantLZ4RoundTrip(t, e, slices.Concat(make([]byte, 20), random[:n]))
	}
	wantLZ4RoundTrip(t, e, random)
	wantLZ4RoundTrip(t, e, make([]byte, lz4BlockSize))
	length := rapid.OneOf(rapid.IntRange(1, 40), rapid.IntRange(1, 600), rapid.IntRange(1, lz4BlockSize))
	rapid.Check(t, func(t *rapid.T) {
		src := []byte{0}
		for range rapid.IntRange(1, 30).Draw(t, "sequences") {
			n := length.Draw(t, "literals")
			src = append(src, random[rapid.IntRange(0, len(random)-n).Draw(t, "noise"):][:n]...)
			from := rapid.IntRange(0, len(src)-1).Draw(t, "from")
			for i := range length.Draw(t, "match") {
				src = append(src, src[from+i])
			}
		}
		for chunk := range slices.Chunk(src, lz4BlockSize) {
			wantLZ4RoundTrip(t, e, chunk)
		}
	})
}

func FuzzLZ4Encoder(f *testing.F) {
	f.Add([]byte("a"), uint16(0))
	f.Add([]byte(build(None, text(20, 50)...)), uint16(0))
	f.Add(noise(300), uint16(lz4BlockSize-1))
	e := new(lz4Encoder)
	f.Fuzz(func(t *testing.T, data []byte, gap uint16) {
		if src := slices.Concat(data, make([]byte, gap), data); len(src) > 0 {
			wantLZ4RoundTrip(t, e, src[max(0, len(src)-lz4BlockSize):])
		}
	})
}
