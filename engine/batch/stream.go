package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// These streams are for stored batches too large to inflate whole. That is rare, so they reuse
// nothing, and they leave it to codecs.inflate to refuse what Java could not read.

// streamWindow is as far back as zstd looks at any but its ultra levels, so that what
// a producer packed stays about as small.
const streamWindow = 8 << 20

// inflater reads src uncompressed. It fails with ErrTooLarge where the
// codec would have to hold more than most bytes of that at once.
func inflater(codec Codec, src []byte, most int) (io.Reader, error) {
	switch source := bytes.NewReader(src); codec {
	case Gzip:
		return gzip.NewReader(source)
	case Snappy:
		blocks, framed := src, len(src) >= len(xerialHeader) && bytes.HasPrefix(src, xerialHeader[:xerialMagicSize])
		if framed {
			blocks = src[len(xerialHeader):]
		}
		return &snappyReader{blocks: blocks, framed: framed, most: most}, nil
	case LZ4:
		return lz4.NewReader(source), nil
	case Zstd:
		// With a concurrency of one it starts no goroutine, and needs no closing.
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(most)))
		return zstdReader{decoder}, err
	default:
		return nil, errUnknownCodec
	}
}

type zstdReader struct{ decoder *zstd.Decoder }

func (r zstdReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = ErrTooLarge
	}
	return n, err
}

type snappyReader struct {
	blocks []byte
	framed bool
	most   int

	block []byte // The last one inflated.
	at    int
}

func (r *snappyReader) Read(p []byte) (n int, err error) {
	for r.at == len(r.block) {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.block[r.at:])
	r.at += n
	return n, nil
}

func (r *snappyReader) nextBlock() (err error) {
	start, end := 0, len(r.blocks)
	if end == 0 {
		return io.EOF
	}
	if r.framed {
		if start = 4; end < start || int(binary.BigEndian.Uint32(r.blocks)) > end-start {
			return errTruncated
		}
		end = start + int(binary.BigEndian.Uint32(r.blocks))
	}
	r.block, err = inflateSnappyBlock(r.block[:0], r.blocks[start:end], r.most)
	r.blocks, r.at = r.blocks[end:], 0
	return err
}

// deflater compresses onto the end of out. It does best with large writes.
func deflater(codec Codec, out *appender) io.WriteCloser {
	switch codec {
	case Gzip:
		return gzip.NewWriter(out)
	case Snappy:
		*out = append(*out, xerialHeader...)
		return &snappyWriter{out: out}
	case LZ4:
		w := lz4.NewWriter(out)
		must(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
		return w
	default:
		w, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(streamWindow),
			zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		must(err)
		return w
	}
}

type snappyWriter struct {
	out    *appender
	framed []byte
}

func (w *snappyWriter) Write(p []byte) (int, error) {
	w.framed = deflateSnappy(w.framed[:0], p)
	*w.out = append(*w.out, w.framed[len(xerialHeader):]...)
	return len(p), nil
}

func (*snappyWriter) Close() error { return nil }
