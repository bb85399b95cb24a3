package serve

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func inUTF16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "data-dir: [/données, /b]\nmemory: 2GiB\nset:\n  log.retention.ms: 2d\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	want := sources{file: clean}.mustPlan(t, eightCPUs).node
	for name, text := range map[string]string{
		"a byte-order mark": "\ufeff" + clean,
		"CRLF":              crlf,
		"UTF-16LE":          inUTF16(t, unicode.LittleEndian, unicode.UseBOM, crlf),
		"UTF-16BE":          inUTF16(t, unicode.BigEndian, unicode.UseBOM, clean),
		"blank lines":       "\n" + strings.ReplaceAll(clean, "\n", "\n  \n"),
		"no last newline":   strings.TrimSpace(clean),
		"other letter case": strings.NewReplacer("GiB", " gib", "2d", "2D").Replace(clean),
	} {
		if got := (sources{file: text}).mustPlan(t, eightCPUs).node; !reflect.DeepEqual(got, want) {
			t.Errorf("with %s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestAFileThatIsNoYAMLIsRefusedWithTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nio: auto\n```\n": "line 1: found character that cannot start any token",
		"io: auto\n```\n":          "line 2: found character that cannot start any token",
		"io: auto\n# caf\xe9 \n":   "line 2 is not UTF-8",
		inUTF16(t, unicode.LittleEndian, unicode.IgnoreBOM, "io: auto\n"):               "line 1 is not UTF-8",
		inUTF16(t, unicode.LittleEndian, unicode.UseBOM, "set:\n\tnum.partitions: 2\n"): "line 2 is indented with a tab",
	} {
		if _, err := (sources{file: text}).plan(t, eightCPUs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
