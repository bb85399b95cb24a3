package engine

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"millrace/engine/batch"
)

const scanChunk = 32 << 10

// A scanner walks the batches of a segment in a job. Anything amiss, the end of
// the file included, is a damageError; whether that means a torn write is for the
// caller to say.
type scanner struct {
	file  io.ReaderAt
	path  string
	size  Position
	limit Offset // No batch may end above it.
	gaps  bool   // Offsets may be missing before a batch, and the first may start early.

	pos  Position // Where the current batch starts.
	next Offset   // Where the one before it ended.

	buf     []byte
	bufPos  Position
	current batch.Batch
}

// header returns the current batch's header. The CRC does not cover the base
// offset, so that is checked here.
func (s *scanner) header() (batch.Batch, error) {
	h, err := s.load(batch.HeaderSize)
	switch {
	case err != nil:
		return nil, err
	case !batch.Plausible(h) || h.NextOffset() > s.limit || h.NextOffset() <= h.BaseOffset():
		return nil, s.damage("bad batch header")
	case h.BaseOffset() != s.next && !s.mayJumpTo(h):
		return nil, s.damage("batch out of sequence")
	case s.pos+Position(h.Size()) > s.size:
		return nil, s.damage("incomplete batch")
	}
	return h, nil
}

func (s *scanner) mayJumpTo(h batch.Batch) bool {
	return s.gaps && (h.BaseOffset() > s.next || s.pos == 0 && h.NextOffset() > s.next)
}

// whole returns the batch whose header was just read, if its CRC holds.
func (s *scanner) whole() (batch.Batch, error) {
	b, err := s.load(s.current.Size())
	if err == nil && !b.Intact() {
		return nil, s.damage("bad checksum")
	}
	return b, err
}

// checked is header and then whole.
func (s *scanner) checked() (batch.Batch, error) {
	if _, err := s.header(); err != nil {
		return nil, err
	}
	return s.whole()
}

// skip moves past the batch whose header was just read.
func (s *scanner) skip() {
	s.pos, s.next = s.pos+Position(s.current.Size()), s.current.NextOffset()
}

// load returns the n bytes at s.pos, which are valid until the next load.
func (s *scanner) load(n int) (batch.Batch, error) {
	end := s.pos + Position(n)
	if end > s.size {
		return nil, s.damage("incomplete batch")
	}
	if end > s.bufPos+Position(len(s.buf)) {
		want := int(min(s.size-s.pos, Position(max(n, scanChunk))))
		s.buf, s.bufPos = slices.Grow(s.buf[:0], want)[:want], s.pos
		if got, err := s.file.ReadAt(s.buf, int64(s.pos)); got < want {
			if errors.Is(err, io.EOF) {
				err = s.damage("missing bytes")
			}
			return nil, err
		}
	}
	s.current = s.buf[s.pos-s.bufPos : end-s.bufPos]
	return s.current, nil
}

func (s *scanner) damage(what string) error {
	return damagef("%s in %s at byte %d", what, filepath.Base(s.path), s.pos)
}
