package report

import (
	"strings"
	"text/tabwriter"
	"unicode"
)

type table struct {
	head []string
	rows [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) markdown() string {
	if len(t.rows) == 0 {
		return "Not measured in this run.\n"
	}
	var b strings.Builder
	b.WriteString("| " + strings.Join(t.head, " | ") + " |\n")
	b.WriteString(strings.Repeat("| --- ", len(t.head)) + "|\n")
	for _, row := range t.rows {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return b.String()
}

func (t *table) terminal() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.head}, t.rows...) {
		_, _ = w.Write([]byte(strings.Join(row, "\t") + "\n")) // A Builder cannot fail.
	}
	_ = w.Flush()
	return b.String()
}

// oneLine makes text from a results file safe for a terminal.
func oneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", `\`, `\\`, "|", `\|`, "*", `\*`, "[", `\[`, "`", "\\`")

// escape makes it safe for Markdown too: it can neither end a cell nor forge a marker.
func escape(s string) string { return markup.Replace(oneLine(s)) }
