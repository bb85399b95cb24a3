package metrics

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/metrics.md")

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func reference() string {
	var out strings.Builder
	metric := regexp.MustCompile(prefix + `\w+`)
	for _, section := range catalogue {
		fmt.Fprintf(&out, "### %s\n\n| Metric | Type | Meaning |\n| --- | --- | --- |\n", section.title)
		for _, f := range section.families {
			name := prefix + f.name
			if f.labels != nil {
				name += "{" + strings.Join(f.labels, ",") + "}"
			}
			fmt.Fprintf(&out, "| `%s` | %s | %s |\n", name, f.kind, metric.ReplaceAllString(f.help, "`$0`"))
		}
		out.WriteString("\n")
	}
	return out.String()
}

func TestDocsListEveryMetric(t *testing.T) {
	const path, heading = "docs/metrics.md", "<!-- The rest is generated. -->\n\n"
	start, tables, _ := strings.Cut(read(t, path), heading)
	if want := strings.TrimSuffix(reference(), "\n"); *update {
		if err := os.WriteFile("../../"+path, []byte(start+heading+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != want {
		t.Errorf("%s is out of date; run: go test ./tools/metrics -run Docs -update", path)
	}
}

func TestDocsExplainEveryAlert(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert  string
				Labels struct{ Severity string }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "deploy/monitoring/alerts.yml")), &file); err != nil {
		t.Fatal(err)
	}
	var want []string
	tests := read(t, "deploy/monitoring/alerts_test.yml")
	for _, g := range file.Groups {
		for _, r := range g.Rules {
			want = append(want, fmt.Sprintf("| `%s` | %s |", r.Alert, r.Labels.Severity))
			if !strings.Contains(tests, "alertname: "+r.Alert+"\n") {
				t.Errorf("%s has no test", r.Alert)
			}
		}
	}
	got := regexp.MustCompile("(?m)^\\| `Millrace\\w+` \\| \\w+ \\|").FindAllString(read(t, "docs/alerts.md"), -1)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("docs/alerts.md has\n%s\nand the rules are\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
