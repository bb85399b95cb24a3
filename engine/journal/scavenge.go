package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"millrace/netio"
)

// A Remnant is what can be read of one commit.
type Remnant struct {
	Seq, Pos int64
	// Entries are valid until the visitor returns.
	Entries []Found
	// Whole means that no entry is missing or Damaged.
	Whole bool
	// Last is set on the newest commit. If that is not whole, it is a torn write.
	Last bool
}

// LatestRun stands in for a lost checkpoint: it returns a cursor below every commit of the last
// run that wrote to the file. Each lap of a run begins in the second block, which therefore
// never holds a payload that could pose as a header.
func LatestRun(file io.ReaderAt, size int64) (run Cursor, ok bool) {
	block := make([]byte, commitHeaderSize)
	if _, err := file.ReadAt(block, netio.BlockSize); err != nil || size < MinSize {
		return run, false
	}
	run = Cursor{Size: size, Salt: int64(binary.BigEndian.Uint64(block[saltAt:])), Seq: 1}
	_, ok = parseHeader(block, run)
	return run, ok
}

// Scavenge visits, in order, each commit of from's run whose header is left anywhere in the
// file, from its sequence on. Unlike Replay it passes over those that are lost.
func Scavenge(file io.ReaderAt, from Cursor, visit func(Remnant) error) error {
	buf := make([]byte, from.MaxCommit())
	commits, err := findCommits(file, from, buf)
	if err != nil {
		return err
	}
	var r Remnant
	for i, c := range commits {
		n, err := file.ReadAt(buf[:c.length], c.pos)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		clear(buf[n:c.length])
		r.Seq, r.Pos, r.Last = c.seq, c.pos, i == len(commits)-1
		r.Entries, r.Whole = parseEntries(r.Entries[:0], buf[:c.length])
		r.Whole = r.Whole && !slices.ContainsFunc(r.Entries, func(f Found) bool { return f.Damaged })
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

type placedCommit struct {
	commitHeader
	pos int64
}

func findCommits(file io.ReaderAt, from Cursor, buf []byte) (commits []placedCommit, err error) {
	for pos := int64(0); err == nil && pos < from.Size; pos += int64(len(buf)) {
		var n int
		n, err = file.ReadAt(buf, pos)
		for at := 0; at+commitHeaderSize <= n; at += netio.BlockSize {
			if h, ok := parseHeader(buf[at:], from); ok && h.seq >= from.Seq {
				commits = append(commits, placedCommit{h, pos + int64(at)})
			}
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(commits, func(a, b placedCommit) int { return cmp.Compare(a.seq, b.seq) })
	return commits, nil
}

// Starts reports whether a file with these first bytes is a journal.
func Starts(head []byte) bool { return magic.Check(head) == nil }
