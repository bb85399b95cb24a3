package cli

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "add new names to "+surfacePath)

const surfacePath = "testdata/surface.txt"

// -update only adds, so a name cannot go without somebody deleting its line.
func TestNoPublicNameIsLost(t *testing.T) {
	recorded := strings.Split(strings.TrimSpace(readText(t, surfacePath)), "\n")
	present := sortedSet(commandSurface(), writtenSurface(t), streamsSurface(t))
	for _, name := range recorded {
		if !slices.Contains(present, name) {
			t.Errorf("users depend on this, and it is gone or changed: %s", name)
		}
	}
	if *update {
		if err := os.WriteFile(surfacePath, []byte(strings.Join(sortedSet(recorded, present), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, name := range present {
		if !slices.Contains(recorded, name) {
			t.Errorf("%s is new; if it is to stay, run: go test ./tools/cli -run PublicName -update", name)
		}
	}
}

func commandSurface() (names []string) {
	for _, cmd := range family(newRoot()) {
		path := cmd.CommandPath()
		names = append(names, path)
		for _, alias := range cmd.Aliases {
			names = append(names, cmd.Parent().CommandPath()+" "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			if names = append(names, path+" --"+f.Name); f.Shorthand != "" {
				names = append(names, path+" -"+f.Shorthand)
			}
		})
	}
	for alias := range aliases {
		names = append(names, "alias --"+alias)
	}
	return names
}

// written says where the other names stand. The two pages are generated, and other tests hold them to the code.
var written = []struct{ kind, files, pattern string }{
	{"setting", "docs/settings.md", "(?m)^\\| `([a-z0-9.]+)` \\|"},
	{"setting", "docs/settings.md", "(?:\\| |, )`((?:log|group|message|compression)\\.[a-z0-9.]+)`"}, // The brokers' defaults.
	{"metric", "docs/metrics.md", "(?m)^\\| `(millrace_\\S+)` \\|"},
	{"metric of mirror", "tools/mirror/*.go", `= describe\("(\w+)"`},
	{"route", "tools/web/*.go", `\.Handle(?:Func)?\("([^"]+)"`},
	{"route of mirror", "tools/cli/*.go", `\.Handle(?:Func)?\("([^"]+)"`},
	{"json", "tools/cli/*.go tools/cli/recordjson/*.go tools/lag/*.go", jsonName},
	{"json of doctor", "tools/doctor/*.go", jsonName},
	{"json of inspect", "tools/inspect/*.go", jsonName},
	{"json of mirror", "tools/mirror/handover/*.go tools/mirror/compare/*.go", jsonName},
	{"json of routes", "tools/web/*.go", jsonName},
}

const jsonName = `json:"(\w+)`

func writtenSurface(t *testing.T) (names []string) {
	for _, w := range written {
		pattern := regexp.MustCompile(w.pattern)
		for _, path := range productFiles(t, w.files) {
			for _, match := range pattern.FindAllStringSubmatch(readText(t, path), -1) {
				names = append(names, w.kind+": "+match[1])
			}
		}
	}
	return names
}

func streamsSurface(t *testing.T) (names []string) {
	for _, path := range productFiles(t, "streams/*.go streams/ondisk/*.go streams/streamstest/*.go") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		for _, name := range declared(file) {
			names = append(names, "package "+file.Name.Name+": "+name)
		}
	}
	return names
}

// declared lists functions and methods with their signatures, types with their members, and variables.
func declared(file *ast.File) (names []string) {
	var owner string
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			name := n.Name.Name
			if n.Recv != nil {
				name = strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*") + "." + name
			}
			if ast.IsExported(name) {
				names = append(names, name+" "+types.ExprString(n.Type))
			}
		case *ast.TypeSpec:
			owner = n.Name.Name
			names = append(names, owner)
			n.TypeParams = nil // They are no members.
			return true
		case *ast.Field:
			for _, name := range n.Names {
				names = append(names, owner+"."+name.Name+" "+types.ExprString(n.Type))
			}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				names = append(names, name.Name)
			}
		default:
			return true
		}
		return false
	})
	return names
}

func productFiles(t *testing.T, globs string) (paths []string) {
	for glob := range strings.FieldsSeq(globs) {
		found, err := filepath.Glob("../../" + glob)
		if len(found) == 0 {
			t.Fatalf("no file is %s: %v", glob, err)
		}
		paths = append(paths, found...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") })
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
