package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot"

	"millrace/bench/results"
)

// A chart is one SVG file: panels side by side, which share a logarithmic y axis.
type chart struct {
	scenario        results.Scenario // Whose section shows it.
	file            string
	title, subtitle string
	xLabel, yLabel  string
	xTicks          []plot.Tick
	panels          []panel
}

type panel struct {
	title  string
	series []series
}

type series struct {
	contender results.Contender
	points    []point
}

type point struct {
	x, y, low, high float64
	marked          bool
	hollow          bool // The broker fell behind the offered rate.
}

// charts returns those for which the run has data.
func charts(run *results.Run) []chart {
	all := []chart{percentileChart(run), loadChart(run), partitionChart(run)}
	return slices.DeleteFunc(all, func(c chart) bool { return len(c.points()) == 0 })
}

func (c chart) points() []point {
	var all []point
	for _, p := range c.panels {
		for _, s := range p.series {
			all = append(all, s.points...)
		}
	}
	return all
}

func newPanel(title string, pointsOf func(results.Contender) []point) panel {
	p := panel{title: title}
	for _, c := range brokers {
		if points := pointsOf(c); len(points) > 0 {
			p.series = append(p.series, series{c, points})
		}
	}
	return p
}

// appendPoint leaves out what cannot be trusted, or put on a logarithmic axis.
func appendPoint(points []point, p point, f figure) []point {
	if !f.usable() || f.low <= 0 {
		return points
	}
	p.y, p.low, p.high = f.median/f.unit.size, f.low/f.unit.size, f.high/f.unit.size
	return append(points, p)
}

func percentileChart(run *results.Run) chart {
	k := millrace(results.Million, results.Lean)
	return chart{
		scenario: results.Million, file: "latency-by-percentile.svg",
		title:    "End-to-end latency at 1,000,000 records/s",
		subtitle: "100-byte records, acks=all, lean driver; timed from the intended send. Lower is better.",
		xLabel:   "Percentile", yLabel: "Latency, ms (log scale)",
		xTicks: []plot.Tick{
			{Value: 2, Label: "p50"}, {Value: 10, Label: "p90"}, {Value: 1e2, Label: "p99"},
			{Value: 1e3, Label: "p99.9"}, {Value: 1e4, Label: "p99.99"}, {Value: 1e5, Label: "p99.999"},
		},
		panels: []panel{newPanel("", func(c results.Contender) []point { return curvePoints(run, k.by(c)) })},
	}
}

// curvePoints runs from the median as far as every round's curve does. A point's x is the
// number of records of which one is slower.
func curvePoints(run *results.Run, k key) []point {
	rounds := run.Select(k.scenario, k.variant, k.contender)
	if len(rounds) == 0 || k.failures(run) > 0 {
		return nil
	}
	var points []point
	for i, at := range rounds[0].Curve {
		var values []float64
		for _, s := range rounds {
			if i < len(s.Curve) {
				values = append(values, float64(s.Curve[i].Micros))
			}
		}
		if at.Percentile < 49 || at.Percentile >= 100 || len(values) < len(rounds) {
			continue
		}
		f, x := summarize(values), 100/(100-at.Percentile)
		f.unit = millis
		nines := math.Log10(x)
		marked := len(points) == 0 || math.Abs(nines-math.Round(nines)) < 0.03
		points = appendPoint(points, point{x: x, marked: marked, hollow: k.fellBehind(run)}, f)
	}
	return points
}

func loadChart(run *results.Run) chart {
	const million = 1_000_000
	rates := slices.Sorted(slices.Values(append([]int{million}, results.LoadRates...)))
	caseAt := func(rate int) key {
		if rate == million {
			return millrace(results.Million, results.Lean)
		}
		return millrace(results.Load, results.Count(rate))
	}
	return chart{
		scenario: results.Load, file: "latency-against-load.svg",
		title:    "End-to-end latency against load",
		subtitle: "100-byte records, acks=all, lean driver; timed from the intended send. Lower is better.",
		xLabel:   "Offered records/s (log scale)", yLabel: "Latency, ms (log scale)",
		xTicks: countTicks(rates, shortCount),
		panels: []panel{
			sweep(run, "p50", results.EndToEndP50, rates, caseAt),
			sweep(run, "p99", results.EndToEndP99, rates, caseAt),
		},
	}
}

func partitionChart(run *results.Run) chart {
	caseAt := func(n int) key { return millrace(results.SmallBatches, results.Count(n)) }
	return chart{
		scenario: results.SmallBatches, file: "throughput-against-partitions.svg",
		title:    "Throughput against partitions",
		subtitle: "1 kB batches of 100-byte records from 100 connections, acks=all. Higher is better.",
		xLabel:   "Partitions (log scale)", yLabel: "Acknowledged records/s (log scale)",
		xTicks: countTicks(results.PartitionCounts, count.number),
		panels: []panel{sweep(run, "", results.RecordsPerSecond, results.PartitionCounts, caseAt)},
	}
}

// sweep is a panel of one metric over cases that differ in a number.
func sweep(run *results.Run, title string, m results.Metric, xs []int, caseAt func(int) key) panel {
	return newPanel(title, func(c results.Contender) []point {
		var points []point
		for _, x := range xs {
			k := caseAt(x).by(c)
			points = appendPoint(points, point{x: float64(x), marked: true, hollow: k.fellBehind(run)}, k.figure(run, m))
		}
		return points
	})
}
