package state

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

// numbered spreads keys evenly over the order.
func numbered(dst []byte, n int) []byte {
	return binary.BigEndian.AppendUint64(append(dst[:0], "customer"...), uint64(n)*0x9e3779b97f4a7c15)
}

func filled(keys int) *tree {
	t := newTree()
	var key []byte
	for n := range keys {
		key = numbered(key, n)
		t.put(key, key[8:])
	}
	return t
}

func (t *tree) footprint() (bytes int) {
	const pageOverhead = 128
	for p := t.pageOf(nil); p != nil; p = p.next {
		bytes += pageOverhead + cap(p.low) + cap(p.data) + 4*cap(p.slots)
	}
	return bytes
}

func TestMemoryFollowsWhatIsHeld(t *testing.T) {
	const keys, entryBytes = 50_000, 24
	tree := filled(keys)
	if got := tree.footprint(); got > 2*entryBytes*keys {
		t.Errorf("%d entries of %d bytes take %d", keys, entryBytes, got)
	}
	for n := keys / 100; n < keys; n++ {
		tree.delete(numbered(nil, n))
	}
	if got := tree.footprint(); got > 6*entryBytes*keys/100 {
		t.Errorf("the last %d entries take %d bytes", keys/100, got)
	}
}

func TestReadsAndRewritesAllocateNothing(t *testing.T) {
	s := NewStore(&memory{keys: filled(1000)})
	clean, dirty, value := numbered(nil, 1), numbered(nil, 2), make([]byte, 8)
	allocs := testing.AllocsPerRun(100, func() {
		for _, key := range [][]byte{clean, dirty} {
			if _, found, err := s.Get(key); !found {
				t.Fatalf("%q is missing: %v", key, err)
			}
		}
		s.Put(dirty, value)
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkRestoreAMillionKeys(b *testing.B) {
	const keys = 1_000_000
	for b.Loop() {
		b.ReportMetric(float64(filled(keys).footprint())/keys, "B/key")
	}
}

func BenchmarkCount(b *testing.B) {
	const keys, perCommit = 100_000, 50_000
	s, rng := NewStore(&memory{keys: filled(keys)}), rand.New(rand.NewPCG(1, 1))
	var key, count []byte
	for i := 1; b.Loop(); i++ {
		key = numbered(key, rng.IntN(keys))
		old, _, err := s.Get(key)
		count = binary.BigEndian.AppendUint64(count[:0], binary.BigEndian.Uint64(old)+1)
		s.Put(key, count)
		if err == nil && i%perCommit == 0 {
			err = s.Commit(Checkpoint{})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkShortScan(b *testing.B) {
	const keys = 100_000
	s := NewStore(&memory{keys: filled(keys)})
	var key []byte
	for i := 0; b.Loop(); i++ {
		key = numbered(key, i%keys)
		if err := s.Scan(key, nil, func(_, _ []byte) bool { return false }); err != nil {
			b.Fatal(err)
		}
	}
}
