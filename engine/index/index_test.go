package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"millrace/engine/batch"
	"millrace/engine/format"
)

type memFile []byte

func (f *memFile) WriteAt(p []byte, pos int64) (int, error) {
	*f = append(*f, make([]byte, max(0, int(pos)+len(p)-len(*f)))...)
	return copy((*f)[pos:], p), nil
}

// sample is an index of n batches of ten records, written in two parts.
func sample(t testing.TB, n int) (entries []Entry, file memFile) {
	for i := range n {
		base, start := batch.Offset(100*i), Position(i*Interval)
		entries = append(entries, Entry{Base: base, Next: base + 10, Start: start, End: start + 500, Earlier: int64(i/2 - 1)})
	}
	if err := errors.Join(Write(&file, 0, entries[:n/2]), Write(&file, n/2, entries[n/2:])); err != nil {
		t.Fatal(err)
	}
	return entries, file
}

func TestSearchStartsAtTheLastEntryNotPastTheTarget(t *testing.T) {
	const limit = 4
	for n := 1; n < 20; n++ {
		entries, file := sample(t, n)
		for offset := batch.Offset(-50); offset < batch.Offset(100*n+100); offset += 50 {
			got, number, err := Search(bytes.NewReader(file), n, limit, func(e Entry) bool { return e.Base <= offset })
			first := min(int(max(0, offset)/100), n-1)
			if want := entries[first:min(first+limit, n)]; err != nil || number != first || !slices.Equal(got, want) {
				t.Fatalf("%d entries, offset %d: got %v, %v; want %v", n, offset, got, err, want)
			}
		}
	}
}

func TestAnyFlippedMissingOrMisplacedEntryIsDamage(t *testing.T) {
	const n = 3
	_, whole := sample(t, n)
	files := [][]byte{slices.Concat(whole[:entrySize], whole[2*entrySize:], whole[entrySize:2*entrySize]), make([]byte, len(whole))}
	for at := entrySize; at < len(whole); at++ {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x10
		files = append(files, flipped, whole[:at])
	}
	for i, file := range files {
		if _, err := Read(nil, bytes.NewReader(file), 0, n); !errors.Is(err, format.ErrDamaged) {
			t.Fatalf("file %d: err %v", i, err)
		}
	}
}

func TestAnIndexOfAnotherVersionIsNotRead(t *testing.T) {
	const n = 5
	_, file := sample(t, n)
	file[format.HeaderSize-1]++
	_, readErr := Read(nil, bytes.NewReader(file), 0, n)
	_, _, searchErr := Search(bytes.NewReader(file), n, 1, func(Entry) bool { return true })
	if !errors.Is(readErr, format.ErrDamaged) || !errors.Is(searchErr, format.ErrDamaged) {
		t.Fatalf("Read: %v; Search: %v", readErr, searchErr)
	}
}

func FuzzIndex(f *testing.F) {
	_, file := sample(f, 5)
	f.Add([]byte(file), uint8(5), int64(250), true)
	f.Add([]byte(file), uint8(9), int64(-1), false)
	f.Fuzz(func(t *testing.T, file []byte, n uint8, offset int64, mend bool) {
		file = slices.Clone(file)
		for i := 0; mend && (i+2)*entrySize <= len(file); i++ {
			e := file[(i+1)*entrySize:][:entrySize]
			binary.BigEndian.PutUint32(e[entrySize-4:], format.Checksum(uint32(i), e[:entrySize-4]))
		}
		found, _, err := Search(bytes.NewReader(file), int(n), 8, func(e Entry) bool { return e.Base <= batch.Offset(offset) })
		if err != nil && !errors.Is(err, format.ErrDamaged) {
			t.Fatalf("an error that is not damage: %v", err)
		}
		for _, e := range found {
			if e.Base < 0 || e.Next <= e.Base || e.Start < 0 || e.End-e.Start < batch.HeaderSize {
				t.Fatalf("an impossible entry: %+v", e)
			}
		}
		var again memFile
		if err := Write(&again, 0, found); err != nil {
			t.Fatal(err)
		}
		if back, err := Read(nil, bytes.NewReader(again), 0, len(found)); err != nil || !slices.Equal(back, found) {
			t.Fatalf("wrote %v and read %v, %v", found, back, err)
		}
	})
}
