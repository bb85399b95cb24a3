// Package index is a segment's sparse index, by offset and by time at once.
//
// An entry describes one batch. The first batch has one, and then each batch that
// starts at least [Interval] bytes after the last that has. So the entries follow
// from the segment alone, and any that are lost can be made again.
//
// The file is a header of one entry's size, then entries:
//
//	0      8      16         24     28                      36    40
//	| base | next | position | size | max timestamp earlier | crc |
//
// The checksum is seeded with the entry's number, so one that is misplaced fails.
package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"millrace/engine/batch"
	"millrace/engine/format"
)

// Interval is the least distance between two indexed batches.
const Interval = 64 << 10

const magic format.Magic = "MILLINDX"

const entrySize = 40

// Position counts bytes from the start of a segment.
type Position int64

// An Entry locates one batch.
type Entry struct {
	// The batch answers for the offsets in [Base, Next): its own, and any gap that
	// compaction has left before it.
	Base, Next batch.Offset
	Start, End Position
	// Earlier is the greatest timestamp before this batch in the segment. Unlike
	// the timestamps themselves it never falls, so it can be searched.
	Earlier int64
}

// Due reports whether the batch at start gets an entry, given where the last
// indexed batch starts.
func Due(start, lastIndexed Position) bool { return start == 0 || start-lastIndexed >= Interval }

// Write stores entries from number first on. It does not sync: what a power cut
// takes fails its checksum.
func Write(file io.WriterAt, first int, entries []Entry) error {
	var w format.Writer
	pos := int64(first+1) * entrySize
	if first == 0 {
		w, pos = append(magic.Header(), make([]byte, entrySize-format.HeaderSize)...), 0
	}
	for i, e := range entries {
		start := len(w)
		w.Int64(int64(e.Base))
		w.Int64(int64(e.Next))
		w.Int64(int64(e.Start))
		w.Int32(int32(e.End - e.Start))
		w.Int64(e.Earlier)
		w.Int32(int32(format.Checksum(uint32(first+i), w[start:])))
	}
	_, err := file.WriteAt(w, pos)
	return err
}

// Read appends n entries, from number first on, to dst. At one that is missing or
// bad it stops, with an error that wraps format.ErrDamaged. The header counts as part of the first.
func Read(dst []Entry, file io.ReaderAt, first, n int) ([]Entry, error) {
	if first == 0 {
		if err := checkHeader(file); err != nil {
			return dst, err
		}
	}
	return read(dst, file, first, n)
}

// checkHeader takes another version for damage, since the remedy is the same: make the file again.
func checkHeader(file io.ReaderAt) error {
	header := make([]byte, format.HeaderSize)
	if _, err := file.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if magic.Check(header) != nil {
		return fmt.Errorf("the index's header is %w, or of another version", format.ErrDamaged)
	}
	return nil
}

func read(dst []Entry, file io.ReaderAt, first, n int) ([]Entry, error) {
	buf := make([]byte, n*entrySize)
	got, err := file.ReadAt(buf, int64(first+1)*entrySize)
	if err != nil && !errors.Is(err, io.EOF) {
		return dst, err
	}
	for i := range n {
		e, ok := parse(buf[i*entrySize:][:entrySize], first+i)
		if !ok || got < (i+1)*entrySize {
			return dst, fmt.Errorf("index entry %d is %w", first+i, format.ErrDamaged)
		}
		dst = append(dst, e)
	}
	return dst, nil
}

func parse(p []byte, number int) (e Entry, ok bool) {
	r := format.NewReader(p)
	e.Base = batch.Offset(r.Int64())
	e.Next = batch.Offset(r.Int64())
	e.Start = Position(r.Int64())
	e.End = e.Start + Position(r.Int32())
	e.Earlier = r.Int64()
	sane := e.Base >= 0 && e.Next > e.Base && e.Start >= 0 && e.End > e.Start && e.End-e.Start >= batch.HeaderSize
	return e, sane && format.Checksum(uint32(number), p[:entrySize-4]) == binary.BigEndian.Uint32(p[entrySize-4:])
}

// Search finds, among the first n entries of the file, the last for which before
// holds (or the first entry, if it holds for none). It returns that one and those
// after it, up to limit in all, and its number. before must hold for a prefix of the entries.
func Search(file io.ReaderAt, n, limit int, before func(Entry) bool) (_ []Entry, first int, err error) {
	if err := checkHeader(file); err != nil {
		return nil, 0, err
	}
	entries := make([]Entry, 0, limit)
	low, high := 0, n // The answer is in [low, high).
	for high-low > 1 {
		middle := (low + high) / 2
		probe, err := read(entries, file, middle, 1)
		if err != nil {
			return nil, 0, err
		}
		if before(probe[0]) {
			low = middle
		} else {
			high = middle
		}
	}
	entries, err = read(entries, file, low, min(limit, n-low))
	if err != nil {
		return nil, 0, err // Not the entries before the bad one, which could pass for an answer.
	}
	return entries, low, nil
}
