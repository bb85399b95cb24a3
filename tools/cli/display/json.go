package display

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
)

// A JSONWriter escapes the control characters that JSON allows and a terminal acts
// on, such as U+009B and U+202E. The values stay the same. Each write is a whole document.
type JSONWriter struct{ To io.Writer }

func (w JSONWriter) Write(document []byte) (int, error) {
	text := document
	if bytes.ContainsFunc(document, isBareControl) {
		text = nil
		for _, r := range string(document) {
			if isBareControl(r) {
				text = fmt.Appendf(text, `\u%04x`, r)
			} else {
				text = append(text, string(r)...)
			}
		}
	}
	if _, err := w.To.Write(text); err != nil {
		return 0, err
	}
	return len(document), nil
}

func isBareControl(r rune) bool { return r >= unicode.MaxASCII && isControl(r) }
