package report

import (
	"fmt"

	"millrace/bench/results"
)

// contested has the figures by which a scenario is won or lost. A load without a rate is
// judged by its throughput, since its latency only follows from that and its window.
var contested = map[results.Scenario][]results.Metric{
	results.Million:             {results.EndToEndP50, results.EndToEndP99},
	results.Load:                {results.EndToEndP50, results.EndToEndP99},
	results.SmallBatches:        {results.RecordsPerSecond},
	results.Bulk:                {results.BytesPerSecond},
	results.Single:              {results.AckP50, results.AckP99},
	results.FanOut:              {results.ReadBytesPerSecond},
	results.ColdReader:          {results.AckP99, results.ReadBytesPerSecond},
	results.Burst:               {results.EndToEndP99},
	results.Start:               {results.FirstStartSeconds, results.StartSeconds},
	results.Codecs:              {results.BytesPerSecond},
	results.Groups:              {results.SettleSeconds, results.CommitsPerSecond},
	results.Compaction:          {results.AckP99, results.CompactionSeconds},
	results.ClusterSmallBatches: {results.RecordsPerSecond},
	results.ClusterLatency:      {results.EndToEndP50, results.EndToEndP99},
	results.ClusterBulk:         {results.BytesPerSecond},
	results.Failover:            {results.JavaGapSeconds, results.FranzGapSeconds},
	results.Distance:            {results.BytesPerSecond},
	results.Transactions:        {results.TransactionsPerSecond, results.TransactionP99, results.VisibleP99},
	results.Neighbour:           {results.AckP50, results.AckP99},
	results.TLS:                 {results.MovedBytesPerSecond},
}

// A contest is one such figure of one case, for Millrace and for Kafka default.
type contest struct {
	name         string
	metric       metric
	ours, theirs figure
}

func (c contest) lost() bool {
	if c.metric.want == higher {
		return c.ours.median < c.theirs.median
	}
	return c.ours.median > c.theirs.median
}

// contests leaves out a figure that neither side has, such as a client that a case does not run.
func contests(run *results.Run) []contest {
	var all []contest
	for _, l := range layouts {
		for _, k := range l.cases(run) {
			if k.contender != results.KafkaDefault {
				continue
			}
			name := l.title
			if k.variant != results.Only {
				name += ": " + variantName(k.variant)
			}
			for _, m := range contested[l.scenario] {
				c := contest{name, metrics[m], k.by(results.Millrace).figure(run, m), k.figure(run, m)}
				if c.ours.rounds+c.theirs.rounds > 0 || c.ours.failed || c.theirs.failed {
					all = append(all, c)
				}
			}
		}
	}
	return all
}

// unbeaten judges whether Kafka default has the better median in any contest.
func (j judge) unbeaten() target {
	all := contests(j.run)
	var lost, clearly int
	o := outcome{"no sample", notMeasured}
	if len(all) > 0 {
		o = outcome{fmt.Sprintf("ahead in none of %d figures", len(all)), met}
	}
	for _, c := range all {
		switch {
		case !c.ours.usable() || !c.theirs.usable():
			o = j.decide(o, c.ours, c.theirs)
		case c.lost() && !c.ours.apart(c.theirs):
			lost++
		case c.lost():
			lost, clearly = lost+1, clearly+1
		}
	}
	if lost > 0 {
		o = outcome{fmt.Sprintf("ahead in %d of %d figures, in %d beyond the spread", lost, len(all), clearly), missed}
	}
	return target{"All of these", "Kafka default wins none", o}
}

// lossesMarkdown lists the contests that Kafka default won, if there are any.
func lossesMarkdown(run *results.Run) string {
	t := table{head: []string{"Kafka default is ahead in", "Figure", "Millrace", "Kafka default", "Ratio", "Millrace is"}}
	for _, c := range contests(run) {
		if c.ours.usable() && c.theirs.usable() && c.lost() {
			ratio, words := change(c.theirs, c.ours, c.metric.want)
			t.add(escape(c.name), c.metric.heading(), c.ours.cell(), c.theirs.cell(), ratio, words)
		}
	}
	if len(t.rows) == 0 {
		return ""
	}
	return "\n" + t.markdown()
}
