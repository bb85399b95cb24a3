package batch

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

const streamBuffer = 64 << 10

// A recordStream is a cursor over records that are inflated as they pass. Of each it holds only the key.
type recordStream struct {
	in   *bufio.Reader
	all  int // The most bytes in the records.
	most int // The most in a key.
	end  int // Of the current record, among the inflated bytes.
	left int // Of its bytes.

	timestampDelta, offsetDelta int64
	key                         []byte
}

// stream bounds the bytes in all, and so the time that a batch takes, since a mirrored one may never have been inflated.
func (s *Sieve) stream(b Batch) (*recordStream, error) {
	all := min(max(s.Admitted, leastAdmitted), math.MaxInt32/rebuildGrowth) * rebuildGrowth
	in, err := inflater(b.Codec(), b[HeaderSize:], s.largestPiece())
	if err != nil {
		return nil, err
	}
	return &recordStream{in: bufio.NewReaderSize(in, streamBuffer), most: s.largestPiece(), all: max(all, s.Admitted), key: []byte{}}, nil
}

// next moves to the key of the next record.
func (r *recordStream) next() (err error) {
	r.left = binary.MaxVarintLen32
	length, err := r.varint(int32Bits)
	switch {
	case err != nil:
		return err
	case length <= 0:
		return errFraming
	case length > int64(r.all-r.end):
		return ErrTooLarge
	}
	r.end, r.left = r.end+binary.MaxVarintLen32-r.left+int(length), int(length)
	if err = r.skip(1); err != nil { // attributes
		return err
	}
	if r.timestampDelta, err = r.varint(int64Bits); err == nil {
		r.offsetDelta, err = r.varint(int32Bits)
	}
	return err
}

func (r *recordStream) varint(bits uint) (int64, error) {
	ahead, err := r.in.Peek(min(r.left, int(bits/7)))
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	v, size := varint(ahead, 0, bits)
	if size > len(ahead) {
		return 0, errFraming
	}
	return v, r.skip(size)
}

func (r *recordStream) skip(n int) error {
	r.left -= n
	_, err := r.in.Discard(n)
	return err
}

// keyed reads the rest of the record. The key is valid until the next call.
func (r *recordStream) keyed(b Batch) (k Keyed, err error) {
	length, err := r.varint(int32Bits)
	switch {
	case err != nil:
		return k, err
	case length < -1 || length > int64(r.left):
		return k, errFraming
	case length > int64(r.most):
		return k, ErrTooLarge
	case length >= 0:
		r.key = grow(r.key[:0], int(length), r.most)[:length]
		if _, err := io.ReadFull(r.in, r.key); err != nil {
			return k, err
		}
		k.Key, r.left = r.key, r.left-len(r.key)
	}
	if length, err = r.varint(int32Bits); err != nil {
		return k, err
	}
	k.Offset, k.Tombstone = b.BaseOffset()+Offset(r.offsetDelta), length < 0
	return k, r.skip(r.left)
}

// siftStream is Sift for a batch that is too large to hold.
func (s *Sieve) siftStream(b Batch, keep func(Keyed) bool) (kept int32, err error) {
	s.data, s.kept, s.streamed = nil, s.kept[:0], 0
	at, err := s.stream(b)
	if err != nil {
		return 0, err
	}
	last := int64(-1)
	for range b.Count() {
		if err := at.next(); err != nil {
			return 0, err
		}
		if at.offsetDelta <= last || at.offsetDelta > int64(b.LastOffsetDelta()) {
			return 0, errOffsets
		}
		last, s.streamed = at.offsetDelta, at.end
		k, err := at.keyed(b)
		if err != nil {
			return 0, err
		}
		stays := keep(k)
		if s.kept = append(s.kept, stays); stays {
			kept++
		}
	}
	return kept, nil
}

// rebuildStream inflates b a second time, and so meets no error. It stops as soon as the new batch is too large.
func (s *Sieve) rebuildStream(b, header Batch) Batch {
	at, err := s.stream(b)
	must(err)
	out := appender(header)
	deflate := deflater(b.Codec(), &out)
	records := bufio.NewWriterSize(deflate, streamBuffer)
	count, newest := int32(0), int64(noTimestamp)
	for _, stays := range s.kept {
		if must(at.next()); !stays {
			must(at.skip(at.left))
			continue
		}
		s.records = s.appendHead(s.records[:0], b.FirstTimestamp()+at.timestampDelta-header.FirstTimestamp(), at.offsetDelta, at.left)
		_, _ = records.Write(s.records) // Flush reports it.
		for at.left > 0 {
			piece, err := at.in.Peek(min(at.left, streamBuffer))
			_, _ = records.Write(piece)
			if must(errors.Join(err, at.skip(len(piece)))); len(out) > max(s.largestPiece(), 2*len(b)) {
				return nil
			}
		}
		count, newest = count+1, max(newest, (&cursor{timestampDelta: at.timestampDelta}).timestamp(b))
	}
	must(errors.Join(records.Flush(), deflate.Close()))
	b = Batch(out)
	b.putInt32(atCount, count)
	b.putInt64(atMaxTimestamp, newest)
	b.seal()
	return b
}
