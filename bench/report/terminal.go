package report

import (
	"fmt"
	"io"
	"strings"

	"millrace/bench/results"
)

// Summary prints a table for each scenario that the run has, then its notes and failures.
func Summary(w io.Writer, run *results.Run) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s. Cells are median (minimum–maximum).\n", describe(run))
	for _, l := range layouts {
		if keys := l.cases(run); len(keys) > 0 {
			fmt.Fprintf(&b, "\n%s\n%s", l.title, l.table(run, keys, oneLine).terminal())
		}
	}
	writeList(&b, "Notes", run.Notes)
	writeList(&b, "FAILED", failures(run))
	_, err := io.WriteString(w, b.String())
	return err
}

// Compare prints, for each figure, next over base, whether that is better or worse, and
// whether the two runs' spreads are apart.
func Compare(w io.Writer, base, next *results.Run) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Base: %s.\nNext: %s.\n", describe(base), describe(next))
	if base.Machine != next.Machine || base.Scale != next.Scale || base.MemoryLimit != next.MemoryLimit || base.Cgroup != next.Cgroup {
		b.WriteString("The runs differ in machine, scale or memory limit, so the ratios say little about the builds.\n")
	}
	t := table{head: []string{"Case", "Figure", "Base", "Next", "Ratio", "Next is"}}
	var unpaired int
	for _, l := range layouts {
		for _, k := range l.cases(base, next) {
			if len(k.samples(base)) == 0 || len(k.samples(next)) == 0 {
				unpaired++
				continue
			}
			t.rows = append(t.rows, compareCase(base, next, k, l.columns)...)
		}
	}
	b.WriteString("\n" + t.terminal())
	if unpaired > 0 {
		fmt.Fprintf(&b, "\nCases left out because only one run has them: %d.\n", unpaired)
	}
	writeList(&b, "FAILED in base", failures(base))
	writeList(&b, "FAILED in next", failures(next))
	_, err := io.WriteString(w, b.String())
	return err
}

func compareCase(base, next *results.Run, k key, columns []results.Metric) [][]string {
	var rows [][]string
	name := oneLine(k.String())
	for _, m := range columns {
		old, now, want := k.figure(base, m), k.figure(next, m), metrics[m].want
		if old.rounds == 0 && now.rounds == 0 {
			continue
		}
		// Without a schedule, a broker may use more CPU because it does more.
		if m == results.BrokerCores && k.figure(next, results.Offered).rounds == 0 {
			want = neither
		}
		ratio, words := change(old, now, want)
		rows = append(rows, []string{name, metrics[m].heading(), old.cell(), now.cell(), ratio, words})
		name = ""
	}
	return rows
}

func describe(run *results.Run) string {
	return fmt.Sprintf("Commit %s, rounds %d, scale %g", oneLine(run.Commit), run.Rounds, run.Scale)
}

func writeList(b *strings.Builder, title string, lines []string) {
	if len(lines) > 0 {
		b.WriteString("\n" + title + "\n" + bullets(lines, oneLine))
	}
}
