package cli

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readValues(f lineFormat, input io.Reader, longest int) ([]string, error) {
	var values []string
	for r := f.reader(input, destination{batchBytes: longest + recordOverhead}); ; {
		record, err := r.next()
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return values, err
		}
		if record.Value == nil {
			return values, errors.New("a line became a tombstone")
		}
		values = append(values, string(record.Value))
	}
}

func TestLinesBecomeRecords(t *testing.T) {
	const longest = 200_000
	long := strings.Repeat("x", longest)
	tests := map[string]struct {
		format  lineFormat
		input   string
		want    []string
		wantErr string
	}{
		"nothing":           {},
		"only a mark":       {input: "\ufeff"},
		"no final newline":  {input: "a\nb", want: []string{"a", "b"}},
		"Windows":           {input: "\ufeffa\r\n\ufeffb\r\n", want: []string{"a", "\ufeffb"}},
		"raw":               {format: lineFormat{raw: true}, input: "\ufeffa\r\n", want: []string{"\ufeffa\r"}},
		"binary":            {input: " \x00\r\xff \n", want: []string{" \x00\r\xff "}},
		"empty lines":       {input: "\na\n\r\n", want: []string{"", "a", ""}},
		"skipped":           {format: lineFormat{skipEmpty: true}, input: "\na\n\r\n", want: []string{"a"}},
		"keyed":             {format: lineFormat{separator: []byte("::")}, input: "k::a::b\n\n  \n::\n", want: []string{"a::b", ""}},
		"no separator":      {format: lineFormat{separator: []byte(":")}, input: "k:a\n\nb\n", want: []string{"a"}, wantErr: "line 3 has no key"},
		"the longest line":  {input: "\ufeff" + long + "\r\nb", want: []string{long, "b"}},
		"one byte more":     {input: "a\n" + long + "x\nb\n", want: []string{"a"}, wantErr: "line 2 is longer"},
		"far too long":      {input: long + long + long, wantErr: "line 1 is longer"},
		"UTF-16":            {input: "\xff\xfea\x00\r\x00\n\x00\xe9\x00", want: []string{"a", "é"}},
		"UTF-16, broken":    {input: "\xff\xfea\x00\n\x00\x3d\xd8\n\x00", want: []string{"a"}, wantErr: "line 2: the UTF-16 text has U+D83D"},
		"UTF-16, no mark":   {input: "a\x00b\x00c\x00d\x00\n\x00", wantErr: "line 1 looks like"},
		"UTF-32":            {input: "\xff\xfe\x00\x00a\x00\x00\x00b\x00\x00\x00c\x00\x00\x00d\x00\x00\x00", wantErr: "line 1 looks like"},
		"carriage returns":  {input: "a\rb\r", wantErr: "carriage returns"},
		"raw UTF-16's mark": {format: lineFormat{raw: true}, input: "\xff\xfe", want: []string{"\xff\xfe"}},
	}
	for name, test := range tests {
		got, err := readValues(test.format, iotest.HalfReader(strings.NewReader(test.input)), longest)
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %.40q, want %.40q", name, got, test.want)
		}
		if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
			t.Errorf("%s: got error %v, want %q", name, err, test.wantErr)
		}
	}
}

func TestALineCutShortByAReadErrorIsNotSent(t *testing.T) {
	input := io.MultiReader(strings.NewReader("a\nhalf"), iotest.ErrReader(iotest.ErrTimeout))
	got, err := readValues(lineFormat{}, input, 100)
	if !slices.Equal(got, []string{"a"}) || !errors.Is(err, iotest.ErrTimeout) {
		t.Fatalf("got %q, %v", got, err)
	}
}
