package batch

import (
	"slices"
	"testing"
)

// Whatever passes must be readable by the cleaner, at offsets that rise within the batch.
func FuzzCopies(f *testing.F) {
	f.Add([]byte(Filler(5)))
	f.Add([]byte(Marker{ProducerID: 1}.Batch(1)))
	for codec := range Zstd + 1 {
		w := Builder{Codec: codec}
		w.Add(Record{Key: []byte("a")})
		w.Add(Record{Value: []byte("b")})
		f.Add([]byte(w.Build()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rules := Rules{RequireKey: true, MaxInflatedBytes: 1 << 20}
		var checker Checker
		checker.Copies(data, 0, &rules)
		b := Batch(slices.Clone(data))
		if len(b) < HeaderSize {
			return
		}
		if b.seal(); checker.Copies(b, 0, &rules) != nil {
			return
		}
		next := b.BaseOffset()
		_, err := new(Sieve).Sift(b, func(r Keyed) bool {
			if r.Offset < next || r.Offset >= b.NextOffset() {
				t.Fatalf("offset %d follows %d, in a batch that ends at %d", r.Offset, next, b.NextOffset())
			}
			next = r.Offset + 1
			return true
		})
		if err != nil || !b.Intact() {
			t.Fatalf("an accepted batch gives %v", err)
		}
	})
}
