// Package textfile turns files as editors save them into UTF-8.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"golang.org/x/text/transform"
)

// NewReader drops a byte-order mark, and decodes UTF-16 that has one, up to the first broken
// character, which is an error. Any other bytes pass as they are. It reads nothing before its own first Read.
func NewReader(from io.Reader) io.Reader { return &reader{source: bufio.NewReader(from)} }

type reader struct {
	source  *bufio.Reader
	decoded io.Reader
}

func (r *reader) Read(p []byte) (int, error) {
	if r.decoded == nil {
		if _, err := r.source.Peek(1); err != nil {
			return 0, err
		}
		r.decoded = r.decoder()
	}
	return r.decoded.Read(p)
}

func (r *reader) decoder() io.Reader {
	switch {
	case r.skip(0xff, 0xfe):
		return transform.NewReader(r.source, utf16Decoder{order: binary.LittleEndian})
	case r.skip(0xfe, 0xff):
		return transform.NewReader(r.source, utf16Decoder{order: binary.BigEndian})
	}
	r.skip(0xef, 0xbb, 0xbf)
	return r.source
}

// skip drops a mark if the input begins with it. It waits for another byte only while all
// have matched, so a short line that is typed is not held back.
func (r *reader) skip(mark ...byte) bool {
	for n := 1; n <= len(mark); n++ {
		if start, _ := r.source.Peek(n); !bytes.Equal(start, mark[:n]) {
			return false
		}
	}
	_, _ = r.source.Discard(len(mark)) // They are in the buffer.
	return true
}
