package serve

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table of docs/configuration.md")

var (
	tablePlace   = regexp.MustCompile(`(?s)<!-- options -->.*?<!-- end -->`)
	defaultNote  = regexp.MustCompile(` \(default:? (.*)\)$`)
	typedAsShown = regexp.MustCompile("`[^`]+`|" + `--[a-z-]+|[a-z_]+://|\B/[a-z/]+|MILLRACE_[A-Z_]+|[a-z.]+=\d+`)
)

func TestDocsMatchTheOptions(t *testing.T) {
	const path = "../../../docs/configuration.md"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !tablePlace.Match(old) {
		t.Fatal("there is no place for the table")
	}
	text := tablePlace.ReplaceAllLiteralString(string(old), "<!-- options -->\n"+optionTable()+"<!-- end -->")
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if text != string(old) {
		t.Error("docs/configuration.md is out of date; run: go test ./tools/cli/serve -run Docs -update")
	}
}

func optionTable() string {
	table := "| Flag | Variable | YAML key | Default | Meaning |\n| --- | --- | --- | --- | --- |\n"
	for _, o := range options {
		meaning, fallback := markCode(o.usage), ""
		if note := defaultNote.FindStringSubmatch(meaning); note != nil {
			meaning, fallback = strings.TrimSuffix(meaning, note[0]), note[1]
		}
		table += fmt.Sprintf("| `--%s` | `%s` | %s | %s | %s. |\n",
			o.name, o.variable(), documentedKey(o), cmp.Or(fallback, code(o.fallback)), strings.ToUpper(meaning[:1])+meaning[1:])
	}
	return table
}

func documentedKey(o option) string {
	if o.name == "config" {
		return ""
	}
	return code(o.name) + map[shape]string{list: ", a list", pairs: ", a mapping"}[o.shape]
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func markCode(usage string) string {
	return typedAsShown.ReplaceAllStringFunc(usage, func(word string) string { return code(strings.Trim(word, "`")) })
}
