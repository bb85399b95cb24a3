package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestJSONLinesAreReadHoweverTheyWereSaved(t *testing.T) {
	paths, err := filepath.Glob("testdata/saved/*.jsonl")
	if len(paths) == 0 {
		t.Fatal("no samples:", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		format := lineFormat{json: choice[bool]{"json", map[string]bool{"json": true}}}
		if got, err := readValues(format, bytes.NewReader(text), 100); err != nil || !slices.Equal(got, []string{"café 😀", "two\r\nlines", "\xff"}) {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}
