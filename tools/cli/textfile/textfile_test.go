package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextIsDecodedUpToABrokenCharacter(t *testing.T) {
	for name, test := range map[string]struct{ input, want, wantErr string }{
		"bytes without a mark":   {"\xef\xbb\xff", "\xef\xbb\xff", ""},
		"half of a mark":         {"\xff", "\xff", ""},
		"UTF-8's mark":           {"\xef\xbb\xbfa\xff", "a\xff", ""},
		"a pair":                 {"\xff\xfea\x00\x3d\xd8\x00\xde", "a😀", ""},
		"big-endian":             {"\xfe\xff\x00a\xd8\x3d\xde\x00", "a😀", ""},
		"a U+FFFD that is meant": {"\xff\xfe\xfd\xff", "\ufffd", ""},
		"more than a buffer":     {"\xff\xfe" + strings.Repeat("\xac\x20", 5000), strings.Repeat("€", 5000), ""},
		"a first half":           {"\xff\xfea\x00\x3d\xd8b\x00", "a", "U+D83D, which is half"},
		"a second half":          {"\xff\xfea\x00\x00\xdeb\x00", "a", "U+DE00, which is half"},
		"a half at the end":      {"\xff\xfea\x00\x3d\xd8", "a", "ends in the middle"},
		"an odd byte":            {"\xff\xfea\x00b", "a", "ends in the middle"},
	} {
		for _, source := range []io.Reader{strings.NewReader(test.input), iotest.OneByteReader(strings.NewReader(test.input))} {
			got, err := io.ReadAll(NewReader(source))
			if string(got) != test.want || (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("%s: got %.20q and %v, want %.20q and %q", name, got, err, test.want, test.wantErr)
			}
		}
	}
}
