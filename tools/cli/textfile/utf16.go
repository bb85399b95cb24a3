package textfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

var errCutShort = errors.New("the UTF-16 text ends in the middle of a character; is the file whole?")

// A utf16Decoder fails where that of x/text would write U+FFFD without a word.
type utf16Decoder struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d utf16Decoder) Transform(dst, src []byte, atEOF bool) (written, read int, _ error) {
	for read < len(src) {
		r, size, err := d.decode(src[read:])
		switch {
		case err != nil:
			return written, read, err
		case size == 0 && atEOF:
			return written, read, errCutShort
		case size == 0:
			return written, read, transform.ErrShortSrc
		case utf8.RuneLen(r) > len(dst)-written:
			return written, read, transform.ErrShortDst
		}
		written, read = written+utf8.EncodeRune(dst[written:], r), read+size
	}
	return written, read, nil
}

// decode returns the first character, or a size of zero if src has only part of it.
func (d utf16Decoder) decode(src []byte) (r rune, size int, _ error) {
	if len(src) < 2 {
		return 0, 0, nil
	}
	first := rune(d.order.Uint16(src))
	if !utf16.IsSurrogate(first) {
		return first, 2, nil
	}
	if len(src) < 4 {
		return 0, 0, nil
	}
	if r = utf16.DecodeRune(first, rune(d.order.Uint16(src[2:]))); r == utf8.RuneError {
		return 0, 0, fmt.Errorf("the UTF-16 text has %U, which is half of a character; remove it", first)
	}
	return r, 4, nil
}
