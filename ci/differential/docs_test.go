package differential

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"millrace/ci/node"
)

var update = flag.Bool("update", false, "rewrite the table of differences in docs/compatibility.md")

func TestDocsListTheKnownDifferences(t *testing.T) {
	const path, begin, end = node.Root + "/docs/compatibility.md", "<!-- differences -->\n", "<!-- end of differences -->"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), begin)
	listed, after, found := strings.Cut(rest, end)
	switch want := differencesTable(); {
	case !found:
		t.Fatalf("%s has no place for the table", path)
	case *update:
		err = os.WriteFile(path, []byte(before+begin+want+end+after), 0o644)
	case listed != want:
		t.Error("docs/compatibility.md is out of date; run: go test -C ci ./differential -run Docs -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func differencesTable() string {
	var table strings.Builder
	table.WriteString("| Requests | Difference | Reason |\n| --- | --- | --- |\n")
	for _, k := range knownDifferences {
		var requests []string
		for _, m := range k.matches {
			if !slices.Contains(requests, m.request.Name()) {
				requests = append(requests, m.request.Name())
			}
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", strings.Join(requests, ", "), k.what, k.why)
	}
	return table.String()
}
