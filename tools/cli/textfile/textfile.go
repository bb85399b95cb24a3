// Package textfile turns files as editors save them into UTF-8.
package textfile

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops a byte-order mark, and decodes UTF-16 that has one. Any other bytes
// pass as they are. It reads nothing before its own first Read.
func NewReader(from io.Reader) io.Reader { return &reader{source: bufio.NewReader(from)} }

type reader struct {
	source  *bufio.Reader
	decoded io.Reader
}

func (r *reader) Read(p []byte) (int, error) {
	if r.decoded == nil {
		first, err := r.source.Peek(1)
		if err != nil {
			return 0, err
		}
		// The decoder waits for three bytes, which would hold back a short line that is typed.
		if r.decoded = r.source; first[0] >= 0xef {
			r.decoded = transform.NewReader(r.source, unicode.BOMOverride(transform.Nop))
		}
	}
	return r.decoded.Read(p)
}
