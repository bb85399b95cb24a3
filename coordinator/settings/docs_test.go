package settings

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/settings.md")

func TestDocsMatchTheCatalogues(t *testing.T) {
	const path = "../../docs/settings.md"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := string(old)
	for name, table := range map[string]string{
		"topic":        table(slices.Concat(topicDefinitions, mirrorDefinitions), true),
		"topic-stored": table(slices.Concat(topicDefinitions, mirrorDefinitions), false),
		"node":         table(slices.Concat(nodeDefinitions, cleanerDefinitions), true),
		"cluster":      table(clusterDefinitions, true),
		"dynamic":      table(dynamicDefinitions, true),
		"access":       table(accessDefinitions, true),
		"tenant":       table(tenantDefinitions, true),
		"login":        table(loginDefinitions, true),
		"coordinator":  table(coordinatorDefinitions, true),
		"transaction":  table(transactionDefinitions, true),
		"group":        table(groupDefinitions, true),
		"group-stored": table(groupDefinitions, false),
		"node-stored": table(slices.Concat(threadDefinitions, nodeDefinitions, cleanerDefinitions, coordinatorDefinitions,
			transactionDefinitions, dynamicDefinitions), false),
	} {
		place := regexp.MustCompile(`(?s)<!-- ` + name + ` -->.*?<!-- end -->`)
		if !place.MatchString(text) {
			t.Fatalf("there is no place for the table %q", name)
		}
		text = place.ReplaceAllLiteralString(text, "<!-- "+name+" -->\n"+table+"<!-- end -->")
	}
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if text != string(old) {
		t.Error("docs/settings.md is out of date; run: go test ./coordinator/settings -update")
	}
}

// table lists either the settings that have an effect or those that have none.
func table(definitions []Definition, effective bool) string {
	columns := []string{"Setting", "Default", "Accepts"}
	if len(definitions[0].Synonyms) > 0 {
		columns = append(columns, "Broker default")
	}
	var out strings.Builder
	row := func(cells []string, last string) {
		if effective {
			cells = append(cells, last)
		}
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}
	row(columns, "Meaning")
	row(strings.Fields(strings.Repeat("--- ", len(columns))), "---")
	for _, d := range definitions {
		if (d.Doc != "") != effective {
			continue
		}
		accepts := strings.NewReplacer("an integer of ", "", "an integer from ", "", "one of ", "", "*", "`*`").Replace(d.Accepts())
		cells := []string{"`" + d.Name + "`", readableDefault(d), accepts, strings.ReplaceAll("`"+strings.Join(d.Synonyms, "`, `")+"`", "``", "")}
		row(cells[:len(columns)], d.Doc)
	}
	return out.String()
}

func readableDefault(d Definition) string {
	n, _ := strconv.ParseInt(d.Default, 10, 64)
	switch {
	case d.NoDefault:
		return "none"
	case n == never:
		return "no limit"
	case d.unit == bytes && n > 0 && n%kib == 0:
		return strings.Replace(humanize.IBytes(uint64(n)), ".0", "", 1)
	case d.unit == millis && n > 0 && n%(week/7) == 0:
		return fmt.Sprint(n/(week/7), "d")
	case d.unit == millis && n > 0:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(n) * time.Millisecond).String())
	}
	return cmp.Or(d.Default, "empty")
}
