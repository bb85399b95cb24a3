package report

import (
	"fmt"
	"slices"

	"millrace/bench/results"
)

const (
	replicas      = 3
	resumeLimit   = 3   // Seconds after a kill.
	warmLimit     = 0.2 // Cores in the JVMs' compilers.
	slowDiskLimit = 5   // Seconds, for "within seconds".
)

// clusterSections are all that a run of the cluster part rewrites.
func clusterSections(run *results.Run) []section {
	all := []section{{"cluster-targets", "A cluster of three", targetsMarkdown(run) + "\n" + setupLine(run)}}
	return append(append(all, scenarioSections(run, nil)...), section{"slow-disk-seconds", "A slow disk, second by second", slowSeconds(run).markdown()})
}

// slowSeconds has a column for each sample of the slow disk.
func slowSeconds(run *results.Run) *table {
	samples := slices.Concat(run.Select(results.SlowDisk, results.Only, results.Millrace), run.Select(results.SlowDisk, results.Only, results.MillracePatient))
	t := &table{head: []string{"Second", "Disk"}}
	if len(samples) == 0 {
		return t
	}
	for i, s := range samples[0].Timeline {
		t.add(fmt.Sprint(i+1), map[bool]string{false: "normal", true: "slow"}[s.Slow])
	}
	for _, sample := range samples {
		t.head = append(t.head, fmt.Sprintf("%s, round %d", contenderName(sample.Contender), sample.Round))
		for i := range t.rows {
			cell := "-"
			if i < len(sample.Timeline) && sample.Timeline[i].Records > 0 {
				cell = millis.number(float64(sample.Timeline[i].AckP50)) + " / " + millis.number(float64(sample.Timeline[i].AckP99))
			}
			t.rows[i] = append(t.rows[i], cell)
		}
	}
	return t
}

func (j judge) cluster() []target {
	small, far := millrace(results.ClusterSmallBatches, results.Only), millrace(results.Distance, results.Only)
	targets := []target{{"1 kB batches, 100 partitions", "2× Kafka default",
		j.beside(small, results.RecordsPerSecond, atLeast(2))}}
	return slices.Concat(targets, j.clusterLatency(),
		j.failover(results.KillLeader, "`kill -9` of a leader"), j.failover(results.KillController, "`kill -9` of the controller"),
		[]target{
			{"A silent leader", "Java: a third of the gap with Kafka", j.versus(millrace(results.Failover, results.SilentLeader), results.KafkaDefault, results.JavaGapSeconds, atMost(1.0/3))},
			{"10 ms between nodes", "4× one outstanding fetch", j.replicated(far, j.versus(far, results.MillraceOneFetch, results.BytesPerSecond, atLeast(4)))},
			{"A follower with a slow disk", fmt.Sprintf("latency normal within %d s", slowDiskLimit), j.slowDisk()},
		})
}

// beside judges against Kafka default, and says so if that was not warm.
func (j judge) beside(k key, m results.Metric, b bound) outcome {
	return j.noteColdKafka(k, j.replicated(k, j.versus(k, results.KafkaDefault, m, b)))
}

func (j judge) noteColdKafka(k key, o outcome) outcome {
	if compiling := k.by(results.KafkaDefault).figure(j.run, results.CompilerCores).median; compiling > warmLimit {
		o.measured += "; Kafka was still compiling, on " + cores.format(compiling)
	}
	return o
}

// replicated makes a miss of a win that was had without every replica.
func (j judge) replicated(k key, o outcome) outcome {
	if inSync := k.figure(j.run, results.FewestInSync); o.verdict == met && inSync.low < replicas {
		return outcome{o.measured + ", but not with every replica in sync", missed}
	}
	return o
}

func (j judge) clusterLatency() []target {
	k, name := millrace(results.ClusterLatency, results.Only), "100,000 records/s"
	half := func(m results.Metric) outcome {
		o := j.beside(k, m, atMost(0.5))
		if k.fellBehind(j.run) {
			return j.onSchedule(k, o)
		}
		return j.atEqualLoad(k, o)
	}
	return []target{
		{name, "ack p99 at most half of Kafka default's", half(results.AckP99)},
		{name, "end-to-end p99 at most half of Kafka default's", half(results.EndToEndP99)},
	}
}

func (j judge) failover(fault results.Variant, name string) []target {
	k := millrace(results.Failover, fault)
	var targets []target
	for _, client := range []struct {
		name string
		gap  results.Metric
	}{{"Java", results.JavaGapSeconds}, {"franz-go", results.FranzGapSeconds}} {
		targets = append(targets,
			target{name, client.name + ": a third of the gap with Kafka", j.versus(k, results.KafkaDefault, client.gap, atMost(1.0/3))},
			target{name, fmt.Sprintf("%s: writes resume within %d s", client.name, resumeLimit), j.worst(k.figure(j.run, client.gap), atMost(resumeLimit))})
	}
	return targets
}

func (j judge) slowDisk() outcome {
	k := millrace(results.SlowDisk, results.Only)
	o := j.back(k, atMost(slowDiskLimit))
	if o.verdict == met && k.figure(j.run, results.RecoverySeconds).high == 0 && k.figure(j.run, results.FewestInSync).low == replicas {
		return outcome{"the throttle had no effect", notMeasured}
	}
	return j.onSchedule(k, o)
}
