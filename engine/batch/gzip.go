package batch

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

type gzipCodec struct {
	source bytes.Reader
	reader gzip.Reader

	sink   appender
	writer *gzip.Writer
	level  int // the writer's
}

func (g *gzipCodec) inflate(dst, src []byte, limit int) ([]byte, error) {
	const step = 4 << 10
	g.source.Reset(src)
	defer g.source.Reset(nil)
	if err := g.reader.Reset(&g.source); err != nil {
		return dst, err
	}
	for {
		dst = grow(dst, step, limit+step)
		n, err := g.reader.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		switch {
		case len(dst) > limit:
			return dst, ErrTooLarge
		case errors.Is(err, io.EOF):
			return dst, nil
		case err != nil:
			return dst, err
		}
	}
}

func (g *gzipCodec) deflate(dst, src []byte, level int) []byte {
	if level < gzip.BestSpeed || level > gzip.BestCompression {
		level = gzip.DefaultCompression
	}
	if g.writer == nil || g.level != level {
		writer, err := gzip.NewWriterLevel(nil, level)
		must(err)
		g.writer, g.level = writer, level
	}
	g.sink = dst
	g.writer.Reset(&g.sink)
	_, err := g.writer.Write(src)
	must(errors.Join(err, g.writer.Close()))
	dst, g.sink = g.sink, nil
	return dst
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
