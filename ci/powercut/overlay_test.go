package powercut

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"millrace/ci/node"
)

// A patch replaces each match in the Go files under one of the repository's directories.
type patch struct {
	dir         string
	pattern     *regexp.Regexp
	replacement string
}

// overlay returns a file with which "go build -overlay" sees the patches applied.
// The sources stay as they are.
func overlay(t *testing.T, patches ...patch) string {
	copies := map[string]string{}
	for _, p := range patches {
		p.apply(t, copies)
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{copies})
	node.Check(t, err)
	return tempFile(t, text)
}

// apply updates copies, which maps a source to its patched copy.
func (p patch) apply(t *testing.T, copies map[string]string) {
	dir, err := filepath.Abs(filepath.Join(node.Root, p.dir))
	node.Check(t, err)
	matched := false
	node.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(cmp.Or(copies[path], path))
		if p.pattern.Match(source) {
			copies[path], matched = tempFile(t, p.pattern.ReplaceAll(source, []byte(p.replacement))), true
		}
		return err
	}))
	if !matched {
		t.Fatalf("nothing in %s matches %s", p.dir, p.pattern)
	}
}

func tempFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "overlay")
	node.Check(t, os.WriteFile(path, data, 0o600))
	return path
}
