package compat

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"millrace/ci/node"
)

// The outside programs read and print records with ASCII's separators, which the
// text never holds.
const (
	fieldEnd  = "\x1f"
	recordEnd = "\x1e"
)

const greeting = "Grüße, 世界! Привет, مرحبا, नमस्ते 🌊\r\n\t\x00"

// A record's headers are written as kcat prints them: "a=1,b=2".
type record struct {
	key, headers, value string
}

func eachHeader(headers string, visit func(key, value string)) {
	for header := range strings.SplitSeq(headers, ",") {
		key, value, _ := strings.Cut(header, "=")
		visit(key, value)
	}
}

// A corpus deals out Go's own sources and documents as records.
type corpus struct {
	root  string
	files []string
	next  int
	name  string // of the file that rest comes from
	rest  string
	sizes *rand.Rand
}

func newCorpus(t *testing.T) *corpus {
	c := &corpus{
		root:  strings.TrimSpace(node.Run(t, "go", "env", "GOROOT")),
		sizes: rand.New(rand.NewPCG(1, 1)),
	}
	// The slash follows the link that some distributions put here.
	err := filepath.WalkDir(c.root+"/src/", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && slices.Contains([]string{".go", ".md", ".html"}, filepath.Ext(path)) {
			c.files = append(c.files, path)
		}
		return err
	})
	if err != nil || len(c.files) == 0 {
		t.Fatalf("no text under %s: %v", c.root, err)
	}
	c.sizes.Shuffle(len(c.files), func(i, j int) { c.files[i], c.files[j] = c.files[j], c.files[i] })
	return c
}

// take returns records whose values add up to about size bytes.
func (c *corpus) take(t *testing.T, size int, headers string) []record {
	records := []record{{"приветствие", headers, greeting}}
	for size > 0 {
		for c.rest == "" {
			c.open(t)
		}
		// From a few bytes to 16 KiB, so that lengths need varints of every width.
		n := min(1+c.sizes.IntN(64<<c.sizes.IntN(9)), len(c.rest))
		records = append(records, record{fmt.Sprintf("%s §%d", c.name, len(c.rest)), headers, c.rest[:n]})
		c.rest, size = c.rest[n:], size-n
	}
	return records
}

func (c *corpus) open(t *testing.T) {
	path := c.files[c.next%len(c.files)]
	c.next++
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if text := string(data); utf8.ValidString(text) && !strings.ContainsAny(text, fieldEnd+recordEnd) {
		c.name, c.rest = strings.TrimPrefix(path, c.root), text
	}
}
