package batch

import (
	"errors"
	"fmt"
)

// A Codec is a way to compress a batch's records.
type Codec int8

// The codecs, as a batch's attributes number them.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd

	// Keep, in Rules, stores each batch as its producer compressed it.
	Keep Codec = -1
)

func (c Codec) String() string {
	if c < Keep || c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"producer", "none", "gzip", "snappy", "lz4", "zstd"}[c-Keep]
}

// ErrTooLarge says that a batch's records inflate past the caller's limit.
var ErrTooLarge = errors.New("the records inflate past their limit")

var (
	errUnknownCodec = errors.New("no such codec")
	errTruncated    = errors.New("the stream is cut short")
	errWrongSize    = errors.New("the content is not of its declared size")
)

// keptScratchBytes is the largest buffer that outlives the batch that needed it.
const keptScratchBytes = 4 << 20

// codecs holds what is costly to make anew for each batch. Each part is made on first use.
type codecs struct {
	scratch []byte
	gzip    gzipCodec
	lz4     lz4Codec
	zstd    zstdCodec
}

// inflate returns src uncompressed, valid until the next call. Memory follows
// what the stream really holds, never a size that it declares.
func (c *codecs) inflate(codec Codec, src []byte, limit int) (out []byte, err error) {
	switch codec {
	case None:
		return src, nil
	case Gzip:
		out, err = c.gzip.inflate(c.scratch, src, limit)
	case Snappy:
		out, err = inflateSnappy(c.scratch, src, limit)
	case LZ4:
		out, err = inflateLZ4(c.scratch, src, limit)
	case Zstd:
		out, err = c.zstd.inflate(c.scratch, src, limit)
	default:
		return nil, errUnknownCodec
	}
	if cap(out) > cap(c.scratch) && cap(out) <= keptScratchBytes {
		c.scratch = out[:0]
	}
	return out, err
}

// assemble appends records to header, compressed, and seals the batch.
func (c *codecs) assemble(header Batch, records []byte, codec Codec, level int) Batch {
	var b Batch
	switch codec {
	case None:
		b = append(header, records...) //nolint:gocritic // The caller gives up header.
	case Gzip:
		b = c.gzip.deflate(header, records, level)
	case Snappy:
		b = deflateSnappy(header, records)
	case LZ4:
		b = c.lz4.deflate(header, records, level)
	case Zstd:
		b = c.zstd.deflate(header, records, level)
	default:
		panic(fmt.Sprintf("batch: cannot compress with %v", codec))
	}
	b[atFlags] = b[atFlags]&^codecMask | byte(codec)
	b.seal()
	return b
}

// grow makes room for n more bytes. It doubles up to ceiling, which must be the
// most that the caller will ask for, or each small step near it would copy all of b.
func grow(b []byte, n, ceiling int) []byte {
	if n <= cap(b)-len(b) {
		return b
	}
	return append(make([]byte, 0, max(len(b)+n, min(2*cap(b), ceiling))), b...)
}

// must is for errors that only a mistake in this package can cause.
func must(err error) {
	if err != nil {
		panic("batch: " + err.Error())
	}
}
