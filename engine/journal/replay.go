package journal

import (
	"fmt"
	"io"
	"slices"

	"millrace/engine/format"
	"millrace/netio"
)

// searchedCommits is how far past a bad commit Replay looks for a later one, in
// commits of the largest size. Damage longer than that passes for a torn write.
const searchedCommits = 4

// Replay visits the entries of every commit from tail on, in order.
//
// It ends at the first commit that is not whole, and reports whether part of one
// was there. Such a torn commit was never acknowledged. But if a later commit
// says that it had been durable, it is damaged: a bad payload is then visited as
// Damaged, and a bad header is an error that wraps format.ErrDamaged.
func Replay(file io.ReaderAt, tail Cursor, visit func(Found) error) (torn bool, err error) {
	// The heap aligns a power of two to itself, as a Direct file needs.
	r := replayer{file: file, at: tail, buf: make([]byte, tail.MaxCommit()), probe: make([]byte, tail.MaxCommit())}
	for r.at.At-tail.At < tail.Capacity() {
		length, parsed, err := r.read()
		if err != nil {
			return false, err
		}
		if !parsed || slices.ContainsFunc(r.found, func(f Found) bool { return f.Damaged }) {
			if durable, err := r.wasDurable(); err != nil || !durable {
				return length > 0, err
			}
		}
		if !parsed {
			return false, fmt.Errorf("%w: bad checksum in commit %d at byte %d, which was durable", format.ErrDamaged, r.at.Seq, r.at.Pos())
		}
		for _, f := range r.found {
			if err := visit(f); err != nil {
				return false, err
			}
		}
		r.at = r.at.Advance(length)
	}
	return false, nil
}

type replayer struct {
	file       io.ReaderAt
	at         Cursor
	buf, probe []byte
	found      []Found
}

// read fills r.found from the commit at r.at. Its length is zero if it has no header.
func (r *replayer) read() (length int, parsed bool, err error) {
	r.found = r.found[:0]
	if _, err := r.file.ReadAt(r.buf[:netio.BlockSize], r.at.Pos()); err != nil {
		return 0, false, err
	}
	h, ok := parseHeader(r.buf, r.at)
	if !ok || h.seq != r.at.Seq {
		return 0, false, nil
	}
	if rest := r.buf[netio.BlockSize:padded(h.length)]; len(rest) > 0 {
		if _, err := r.file.ReadAt(rest, r.at.Pos()+netio.BlockSize); err != nil {
			return 0, false, err
		}
	}
	r.found, parsed = parseEntries(r.found, r.buf[:h.length])
	return h.length, parsed, nil
}

// wasDurable looks ahead for a commit that vouches for the one at r.at.
func (r *replayer) wasDurable() (bool, error) {
	end := r.at.At + int64(searchedCommits*r.at.MaxCommit())
	for c := r.at; c.At < end; {
		chunk := r.probe[:min(int64(len(r.probe)), c.leftInLap())]
		if _, err := r.file.ReadAt(chunk, c.Pos()); err != nil {
			return false, err
		}
		for block := range slices.Chunk(chunk, netio.BlockSize) {
			if h, ok := parseHeader(block, c); ok && h.durable >= r.at.Seq {
				return true, nil
			}
		}
		c.At += int64(len(chunk))
	}
	return false, nil
}
