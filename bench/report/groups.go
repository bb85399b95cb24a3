package report

import (
	"fmt"
	"strings"
	"time"

	"millrace/bench/results"
)

// groupSections are all that a run of the group part rewrites.
func groupSections(run *results.Run) []section {
	all := []section{{"group-targets", "Groups and compaction", targetsMarkdown(run) + "\n" + setupLine(run)}}
	return append(all, scenarioSections(run, nil)...)
}

// setupLine is setupMarkdown in brief.
func setupLine(run *results.Run) string {
	m := run.Machine
	facts := []string{"Millrace at commit " + run.Commit}
	if run.KafkaVersion != "" {
		facts = append(facts, "Kafka "+run.KafkaVersion)
	}
	limit := "no memory limit"
	if run.Cgroup != "" {
		limit = gibibytes.format(float64(run.MemoryLimit)) + " for each broker"
	}
	facts = append(facts, fmt.Sprintf("%s, %d cores, %s on %s", m.CPU, m.Cores, m.Filesystem, m.Device), limit,
		fmt.Sprintf("%d rounds on %s, in %s", run.Rounds, run.Date.UTC().Format(time.DateOnly), wholeMinutes.format(run.Seconds)))
	return escape(strings.Join(append([]string{"Set-up: " + strings.Join(facts, "; ") + "."}, run.Notes...), " ")) + "\n"
}

// groups asks only that the figures stand beside Kafka's. A group that does not settle,
// or loses an offset, fails its round.
func (j judge) groups(protocol results.Variant) []target {
	k, name := millrace(results.Groups, protocol), "500 members, "+string(protocol)+" protocol"
	reported := atLeast(0)
	targets := []target{
		{name, "settles; time reported beside Kafka default's", j.versus(k, results.KafkaDefault, results.SettleSeconds, reported)},
		{name, "commit rate reported beside Kafka default's", j.versus(k, results.KafkaDefault, results.CommitsPerSecond, reported)},
	}
	if protocol == results.Classic {
		targets = append(targets, target{name, "and beside Kafka fsync's", j.versus(k, results.KafkaFsync, results.CommitsPerSecond, reported)})
	}
	return targets
}

func (j judge) compaction() []target {
	k, name := millrace(results.Compaction, results.Only), "Compacting 10 million keys"
	o := j.doubling(k)
	// A cleaner that stands still disturbs nobody, and proves nothing.
	if o.verdict == met && k.figure(j.run, results.CompactedInWindow).low == 0 {
		o = outcome{o.measured + ", but in some round no partition was compacted meanwhile", missed}
	}
	return []target{
		{name, "producers' p99 at most doubles", j.onSchedule(k, o)},
		{name, j.budgetText(), j.inBudget(k)},
	}
}
