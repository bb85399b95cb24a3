package limits

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"millrace/ci/node"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// In small, some defaults are lowered. In large, none is.
	small = 512 * mib
	large = 8 << 30
)

// A row tries one limit.
type row struct {
	// limit is some words of page, or without one, of the first column in mainPage's table of limits.
	limit, page string
	// variant tells rows of one limit apart.
	variant string
	// memory is the cap, and small if it is zero.
	memory int64
	shards int
	set    []string
	secure bool
	try    func(*rig)
}

var rows = slices.Concat(connectionRows, recordRows, metadataRows, accessRows, groupRows, transactionRows, httpRows, consoleRows, mirrorRows)

func TestLimits(t *testing.T) {
	for _, row := range rows {
		t.Run(strings.TrimSpace(row.limit+" "+row.variant), row.run)
	}
}

func (row row) run(t *testing.T) {
	r := start(t, row)
	row.try(r)
	r.wantUnharmed()
}

const mainPage = "settings.md"

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(node.Root + "/docs/" + page)
	node.Check(t, err)
	return string(text)
}

// documented returns the first column of the table under mainPage's "Limits".
func documented(t *testing.T) (limits []string) {
	_, section, _ := strings.Cut(readPage(t, mainPage), "\n## Limits\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, line := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(section, -1) {
		limits = append(limits, line[1])
	}
	if len(limits) < 3 {
		t.Fatalf("%s has no table of limits", mainPage)
	}
	return limits[2:]
}

func TestEachRowIsDocumented(t *testing.T) {
	for _, row := range rows {
		page := cmp.Or(row.page, mainPage)
		text := readPage(t, page)
		if row.page == "" {
			text = strings.Join(documented(t), "\n")
		}
		if !strings.Contains(text, row.limit) {
			t.Errorf("%s has no limit with %q", page, row.limit)
		}
	}
}

// A line that only lists settings needs a row for each. Any other needs one that quotes more than a setting's name.
func TestEachDocumentedLimitHasARow(t *testing.T) {
	list, name := regexp.MustCompile("^(`[a-z.]+`(, )?)+$"), regexp.MustCompile(`^[a-z.]+$`)
	for _, line := range documented(t) {
		quotes := func(r row) bool { return r.page == "" && !name.MatchString(r.limit) && strings.Contains(line, r.limit) }
		if list.MatchString(line) {
			for setting := range strings.SplitSeq(strings.ReplaceAll(line, "`", ""), ", ") {
				if !slices.ContainsFunc(rows, func(r row) bool { return r.limit == setting }) {
					t.Errorf("no row tries %s", setting)
				}
			}
		} else if !slices.ContainsFunc(rows, quotes) {
			t.Errorf("no row tries %q", line)
		}
	}
}
