package report

import (
	"fmt"
	"strings"
	"time"

	"millrace/bench/results"
)

// A section is the text between one pair of markers.
type section struct {
	name    string
	heading string // Used only to append a section that is missing.
	body    string
}

// sections takes the Markdown of the plot that heads each scenario, where it has one.
func sections(run *results.Run, images map[results.Scenario]string) []section {
	switch run.Part {
	case results.GroupPart:
		return groupSections(run)
	case results.ClusterPart:
		return clusterSections(run)
	case results.TransactionPart:
		return transactionSections(run)
	case results.TenantPart:
		return tenantSections(run)
	case results.MirrorPart:
		return mirrorSections(run)
	case results.StreamsPart:
		return streamsSections(run)
	}
	all := []section{
		{"targets", "Targets", targetsMarkdown(run)},
		{"setup", "Set-up", setupMarkdown(run)},
	}
	all = append(all, scenarioSections(run, images)...)
	return append(all, section{"choices", "What Millrace's own choices buy", choicesMarkdown(run)})
}

// scenarioSections has a table for each scenario of the run's part, after the Markdown that heads it.
func scenarioSections(run *results.Run, heads map[results.Scenario]string) []section {
	var all []section
	for _, l := range layouts {
		if l.scenario.Part() == run.Part {
			all = append(all, section{string(l.scenario), l.title, heads[l.scenario] + l.markdown(run)})
		}
	}
	return all
}

func targetsMarkdown(run *results.Run) string {
	t := table{head: []string{"Scenario", "Target", "Measured", "Verdict"}}
	tally, previous := map[verdict]int{}, ""
	for _, x := range (judge{run}).targets() {
		scenario, word := x.scenario, string(x.verdict)
		if scenario == previous {
			scenario = ""
		}
		if x.verdict == missed {
			word = "**" + word + "**"
		}
		t.add(scenario, x.text, x.measured, word)
		tally[x.verdict]++
		previous = x.scenario
	}
	text := fmt.Sprintf("Of %d targets: %d met, %d missed, %d not measured. Figures are medians, and ratios are of medians from this one run.\n",
		len(t.rows), tally[met]+tally[metInNoise], tally[missed], tally[notMeasured])
	if tally[metInNoise] > 0 {
		text += "\"Within the measured noise\" means that the ranges of the two cases' rounds overlap.\n"
	}
	if run.Scale != 1 {
		text += fmt.Sprintf("**This was not a full run:** its windows and sizes were scaled by %g.\n", run.Scale)
	}
	text += "\n" + t.markdown() + lossesMarkdown(run)
	if failed := failures(run); len(failed) > 0 {
		text += "\nThese rounds failed:\n\n" + bullets(failed, escape)
	}
	return text
}

func failures(run *results.Run) []string {
	var lines []string
	for _, s := range run.Failed() {
		lines = append(lines, fmt.Sprintf("%v, round %d: %.300s", keyOf(s), s.Round, s.Error))
	}
	return lines
}

func bullets(lines []string, clean func(string) string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("- " + clean(line) + "\n")
	}
	return b.String()
}

func setupMarkdown(run *results.Run) string {
	t, m := table{head: []string{"", ""}}, run.Machine
	row := func(name, format string, args ...any) { t.add(name, escape(fmt.Sprintf(format, args...))) }
	row("Machine", "%s, %d cores, %s, kernel %s", m.CPU, m.Cores, gibibytes.format(float64(m.Memory)), m.Kernel)
	row("Disk", "%s on %s", m.Filesystem, m.Device)
	row("Millrace", "commit %s, with a memory budget of %s", run.Commit, mebibytes.format(float64(run.MemoryBudget)))
	if run.KafkaVersion != "" {
		row("Kafka", "%s on Java %s", run.KafkaVersion, run.JavaVersion)
		row("JVM flags", "%s", strings.Join(run.JVMFlags, " "))
	}
	if run.Cgroup == "" {
		row("Memory limit", "not enforced")
	} else {
		row("Memory limit", "%s for each broker, with its page cache (cgroup %s)", gibibytes.format(float64(run.MemoryLimit)), run.Cgroup)
	}
	row("Rounds", "%d; a cell is their median (minimum–maximum)", run.Rounds)
	row("Run", "%s, in %s", run.Date.UTC().Format(time.DateOnly), wholeMinutes.format(run.Seconds))
	if len(run.Notes) == 0 {
		return t.markdown()
	}
	return t.markdown() + "\n" + bullets(run.Notes, escape)
}
