package report

import "millrace/bench/results"

// choices sets each of Millrace's defaults beside its alternative.
var choices = []struct {
	name          string
	first, second results.Contender
}{
	{"`uring` against `portable`", results.Millrace, results.MillracePortable},
	{"One shard against two", results.Millrace, results.MillraceTwoShards},
	{"Journal against a sync per segment", results.Millrace, results.MillraceNoJournal},
	{"ext4 against XFS, on loop devices", results.MillraceExt4, results.MillraceXFS},
}

var choiceFigures = []struct {
	load   string
	key    key
	metric results.Metric
}{
	{"1M records/s", millrace(results.Million, results.Lean), results.EndToEndP50},
	{"1M records/s", millrace(results.Million, results.Lean), results.EndToEndP99},
	{"1M records/s", millrace(results.Million, results.Lean), results.BrokerCores},
	{"1 kB batches", millrace(results.SmallBatches, results.Count(100)), results.RecordsPerSecond},
	{"Bulk", millrace(results.Bulk, results.Only), results.BytesPerSecond},
}

func choicesMarkdown(run *results.Run) string {
	t := table{head: []string{"Choice", "Load", "Figure", "First", "Second", "Ratio", "The first is"}}
	for _, c := range choices {
		name := c.name
		for _, f := range choiceFigures {
			a, b, m := f.key.by(c.first), f.key.by(c.second), metrics[f.metric]
			if len(b.samples(run)) == 0 {
				continue
			}
			first, second := a.figure(run, f.metric), b.figure(run, f.metric)
			ratio, words := change(second, first, m.want)
			t.add(name, f.load, m.heading(), first.cell()+caveat(run, a), second.cell()+caveat(run, b), ratio, words)
			name = ""
		}
		if name != "" {
			t.add(name, "", "", "-", "-", "-", string(notMeasured))
		}
	}
	return t.markdown()
}
