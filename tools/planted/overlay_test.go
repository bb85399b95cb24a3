package planted

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	root = "../.."
	// switchVariable names the bug that a process has.
	switchVariable = "PLANTED_BUG"
)

// overlay returns the path of a file for go's -overlay. It holds all the bugs at once, each
// behind a switch, so that one build serves for every one of them and for none.
func overlay(t *testing.T) string {
	sources := map[string]*source{}
	for _, b := range bugs {
		for _, p := range b.patches() {
			if sources[p.file] == nil {
				sources[p.file] = load(t, p.file)
			}
			sources[p.file].plant(t, b.name, p)
		}
	}
	copies := map[string]string{}
	for _, s := range sources {
		copies[s.path] = tempFile(t, s.withSwitches())
		if path := filepath.Join(filepath.Dir(s.path), "planted_bug.go"); copies[path] == "" {
			copies[path] = tempFile(t, fmt.Sprintf("package %s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n", s.syntax.Name, switchVariable))
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{copies})
	check(t, err)
	return tempFile(t, string(text))
}

// A source is a Go file, and the bodies that bugs give to its functions.
type source struct {
	path, text string
	syntax     *ast.File
	variants   map[*ast.FuncDecl][]variant
}

type variant struct{ bug, body string }

func load(t *testing.T, file string) *source {
	path, err := filepath.Abs(filepath.Join(root, file))
	check(t, err)
	text, err := os.ReadFile(path)
	check(t, err)
	syntax, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
	check(t, err)
	return &source{path, string(text), syntax, map[*ast.FuncDecl][]variant{}}
}

func (s *source) functions(yield func(*ast.FuncDecl) bool) {
	for _, d := range s.syntax.Decls {
		if f, ok := d.(*ast.FuncDecl); ok && f.Body != nil && !yield(f) {
			return
		}
	}
}

// inside is the range of the text between a function's braces.
func (s *source) inside(f *ast.FuncDecl) (from, below int) {
	return int(f.Body.Lbrace-s.syntax.FileStart) + 1, int(f.Body.Rbrace - s.syntax.FileStart)
}

// plant takes one bug's patches before the next one's.
func (s *source) plant(t *testing.T, bug string, p patch) {
	if n := strings.Count(s.text, p.right); n != 1 {
		t.Errorf("the patch for %q no longer applies: %s has %q %d times", bug, p.file, p.right, n)
		return
	}
	for f := range s.functions {
		if from, below := s.inside(f); strings.Contains(s.text[from:below], p.right) {
			list := s.variants[f]
			if len(list) == 0 || list[len(list)-1].bug != bug {
				list = append(list, variant{bug, s.text[from:below]})
			}
			last := &list[len(list)-1]
			last.body, s.variants[f] = strings.Replace(last.body, p.right, p.with, 1), list
			return
		}
	}
	t.Errorf("the patch for %q no longer applies: %s has %q outside its functions", bug, p.file, p.right)
}

// withSwitches has each function begin with its variants, of which only the chosen bug's runs.
func (s *source) withSwitches() string {
	var out strings.Builder
	copied := 0
	for f := range s.functions {
		from, _ := s.inside(f)
		out.WriteString(s.text[copied:from])
		copied = from
		for _, v := range s.variants[f] {
			if f.Type.Results == nil {
				v.body += "\nreturn"
			}
			fmt.Fprintf(&out, "\nif plantedBug == %q {%s\n}\n", v.bug, v.body)
		}
	}
	return out.String() + s.text[copied:]
}

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "overlay")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
