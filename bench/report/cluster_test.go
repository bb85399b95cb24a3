package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

var (
	smallCase   = millrace(results.ClusterSmallBatches, results.Only)
	latencyCase = millrace(results.ClusterLatency, results.Only)
	farCase     = millrace(results.Distance, results.Only)
	slowCase    = millrace(results.SlowDisk, results.Only)
)

// madeUpCluster is madeUp for the cluster part.
func madeUpCluster() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.ClusterPart, nil
	for c, slower := range map[results.Contender]float64{results.Millrace: 1, results.KafkaDefault: 5} {
		add(run, smallCase.by(c), results.Metrics{results.RecordsPerSecond: 5e5 / slower})
		add(run, latencyCase.by(c), results.Metrics{
			results.Offered: 1e5, results.RecordsPerSecond: 1e5, results.AckP99: 4000 * slower, results.EndToEndP99: 5000 * slower,
		})
		for _, fault := range []results.Variant{results.KillLeader, results.KillController, results.SilentLeader} {
			add(run, key{results.Failover, fault, c}, results.Metrics{results.JavaGapSeconds: slower, results.FranzGapSeconds: 2 * slower})
		}
	}
	add(run, farCase, results.Metrics{results.BytesPerSecond: 1e8})
	add(run, farCase.by(results.MillraceOneFetch), results.Metrics{results.BytesPerSecond: 2e7})
	add(run, slowCase, results.Metrics{results.RecoverySeconds: 2, results.Recovered: 1})
	for i, s := range run.Samples {
		s.Metrics[results.FewestInSync] = replicas
		run.Samples[i].Timeline = []results.Second{{Records: 1, AckP50: 1000, AckP99: 2000}, {Slow: true}}
	}
	return run
}

func TestClusterRewritesOnlyItsOwnSections(t *testing.T) {
	s := newSite(t, "")
	s.write(t, madeUp())
	others := s.write(t, madeUpGroups())
	added, kept := strings.CutPrefix(s.write(t, madeUpCluster()), others)
	if !kept {
		t.Errorf("it changed the others' sections:\n%s", added)
	}
	wantText(t, added, "Of 15 targets: 15 met", "| Millrace, one fetch | 20.0 (19.2–20.8) |", "| 1 | normal | 1.00 / 2.00 |", "| 2 | slow | - |")
}

func TestWinOverAColdKafkaSaysSo(t *testing.T) {
	run := madeUpCluster()
	set(run, smallCase.by(results.KafkaDefault), results.CompilerCores, 0.5)
	wantText(t, targetsMarkdown(run), "records/s); Kafka was still compiling, on 0.500 cores")
}

func TestClusterTargetsAreNotMetOnUnequalTerms(t *testing.T) {
	for _, c := range []struct {
		target string
		k      key
		metric results.Metric
		values []float64
		want   verdict
	}{
		{"2× Kafka", smallCase, results.FewestInSync, []float64{3, 2, 3}, missed},
		{"4× one", farCase, results.FewestInSync, []float64{2}, missed},
		{"4× one", farCase, results.BytesPerSecond, []float64{7.9e7}, missed},
		{"100,000 records/s: ack", latencyCase, results.RecordsPerSecond, []float64{9e4}, missed},
		{"100,000 records/s: ack", latencyCase.by(results.KafkaDefault), results.RecordsPerSecond, []float64{9e4}, notMeasured},
		{"controller: franz-go: writes", millrace(results.Failover, results.KillController), results.FranzGapSeconds, []float64{1, 1, 5}, missed},
		{"latency normal", slowCase, results.Recovered, []float64{1, 0, 1}, missed},
		{"latency normal", slowCase, results.RecoverySeconds, []float64{0}, notMeasured},
	} {
		run := madeUpCluster()
		wantVerdict(t, run, c.target, met)
		set(run, c.k, c.metric, c.values...)
		wantVerdict(t, run, c.target, c.want)
	}
}
