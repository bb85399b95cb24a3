package engine

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"millrace/engine/batch"
	"millrace/netio"
)

func TestKeyMapAgreesWithAMapUntilItIsFull(t *testing.T) {
	const first = 1 << 40
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := keyMapSize(1000, random.IntN(4000))
		m, latest := newKeyMap(make([]byte, size), first, int64(seed)), map[string]Offset{}
		stored := map[Offset]string{}
		for offset := Offset(first); offset < first+1000; offset++ {
			key := strconv.Itoa(random.IntN(200))
			_, known := latest[key]
			if fits := known || len(latest) < size/slotSize*3/4; m.put([]byte(key), offset) != fits {
				t.Fatalf("seed %d: with %d keys in %d bytes, put should say %v", seed, len(latest), size, fits)
			} else if fits {
				latest[key], stored[offset] = offset, key
			}
		}
		for offset, key := range stored { // Small maps have no bits for the higher ones.
			if m.hasLater([]byte(key), offset) != (latest[key] > offset) {
				t.Fatalf("seed %d: key %s at %d, last at %d", seed, key, offset, latest[key])
			}
		}
		for i := range 200 {
			key := strconv.Itoa(i)
			if _, known := latest[key]; m.hasLater([]byte(key), first-1) != known {
				t.Fatalf("seed %d: key %s before the map, which has it: %v", seed, key, known)
			}
		}
		if len(latest) == 0 {
			t.Fatalf("seed %d: a map of %d bytes takes no key, so its pass would get nowhere", seed, size)
		}
	}
}

func TestKeyMapIsFullWhenOffsetsAreTooFarApart(t *testing.T) {
	m := newKeyMap(make([]byte, keyMapSize(math.MaxInt64, 1000)), 0, 1)
	if !m.put(nil, math.MaxUint32-1) || m.put(nil, math.MaxUint32) || !m.hasLater(nil, math.MaxUint32-2) {
		t.Error("the last distance that fits is not the one expected")
	}
}

func TestWhenCompactionIsDue(t *testing.T) {
	const now, never = 1000, math.MaxInt64
	for name, c := range map[string]struct {
		policy           Compaction
		compacted, limit Offset
		horizon          int64
		dirty            int
		due              bool
	}{
		"all but the active segment":  {Compaction{DirtyRatio: 0.5, MaxLagMillis: never}, 0, 50, batch.NoHorizon, 4, true},
		"exactly at the ratio":        {Compaction{DirtyRatio: 0.5, MaxLagMillis: never}, 20, 50, batch.NoHorizon, 2, false},
		"a segment half done":         {Compaction{DirtyRatio: 0.5, MaxLagMillis: never}, 15, 50, batch.NoHorizon, 3, true},
		"only what is committed":      {Compaction{MaxLagMillis: never}, 0, 29, batch.NoHorizon, 2, true},
		"not what is too young":       {Compaction{MinLagMillis: 850, MaxLagMillis: never}, 0, 50, batch.NoHorizon, 2, true},
		"too old to wait":             {Compaction{DirtyRatio: 1, MaxLagMillis: 700}, 30, 50, batch.NoHorizon, 1, true},
		"not old enough":              {Compaction{DirtyRatio: 1, MaxLagMillis: 701}, 30, 50, batch.NoHorizon, 1, false},
		"a tombstone has expired":     {Compaction{MaxLagMillis: never}, 40, 50, now, 0, true},
		"a tombstone has yet to last": {Compaction{MaxLagMillis: never}, 40, 50, now + 1, 0, false},
	} {
		l := ledger{compacted: c.compacted, horizon: c.horizon}
		for i := range int64(5) {
			l.segments = append(l.segments, &segment{base: Offset(10 * i), next: Offset(10*i + 10), size: 100, created: 100 * i, touched: 100*i + 50})
		}
		if b := l.backlog(&c.policy, c.limit, 0, now); len(b.dirty) != c.dirty || b.due != c.due {
			t.Errorf("%s: %d segments, due %v", name, len(b.dirty), b.due)
		}
	}
}

// BenchmarkKeyMap maps a log in which every fourth key comes again, and asks about each record.
func BenchmarkKeyMap(b *testing.B) {
	const keys, records = 600_000, 750_000
	var key [12]byte
	keyAt := func(offset Offset) []byte {
		if offset >= keys {
			offset = (offset - keys) * 4
		}
		return binary.BigEndian.AppendUint64(key[:4], uint64(offset))
	}
	pool := netio.NewPool(0)
	for b.Loop() {
		m, superseded := newKeyMap(pool.Get(keyMapSize(records, math.MaxInt)), 0, 1), 0
		for offset := range Offset(records) {
			m.put(keyAt(offset), offset)
		}
		for offset := range Offset(records) {
			if m.hasLater(keyAt(offset), offset) {
				superseded++
			}
		}
		if pool.Put(m.entries); superseded != records-keys {
			b.Fatal(superseded, "records are superseded")
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
}
