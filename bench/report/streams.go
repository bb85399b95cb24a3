package report

import "millrace/bench/results"

// crampedShare of its CPU in the collector is a sign that a JVM's heap slowed it.
const crampedShare = 0.2

// streamsSections are all that a run of the streams part rewrites.
func streamsSections(run *results.Run) []section {
	targets := section{"streams-targets", "Stream processing", targetsMarkdown(run) + "\n" + setupLine(run)}
	return append([]section{targets}, scenarioSections(run, nil)...)
}

var stateNames = map[results.Variant]string{results.InMemory: "State in memory", results.OnDisk: "State on disk"}

func (j judge) streams() []target {
	var targets []target
	for _, state := range results.StateKinds {
		name, k := stateNames[state], key{results.StreamsCount, state, results.MillraceStreams}
		restored := key{results.StreamsRestore, state, results.MillraceStreams}
		targets = append(targets,
			target{name, "a windowed count at least as fast as Kafka Streams", j.countingRate(k)},
			target{name, "in a quarter of its resident memory", j.versus(k, results.KafkaStreams, results.CounterRSS, atMost(0.25))},
			target{name, "CPU for a record reported beside it", j.versus(k, results.KafkaStreams, results.CounterCPUPerRecord, atLeast(0))},
			target{name, "time to restore a million keys reported beside it", j.versus(restored, results.KafkaStreams, results.RestoreSeconds, atLeast(0))})
	}
	return targets
}

// countingRate judges the records a second, and says so if Kafka Streams was not at its best.
func (j judge) countingRate(k key) outcome {
	o := j.versus(k, results.KafkaStreams, results.CountedPerSecond, atLeast(1))
	rival := func(m results.Metric) float64 { return k.by(results.KafkaStreams).figure(j.run, m).median }
	if compiling := rival(results.CompilerCores); compiling > warmLimit {
		o.measured += "; Kafka Streams was still compiling, on " + cores.format(compiling)
	}
	if share := rival(results.CollectorCores) / rival(results.CounterCores); share > crampedShare {
		o.measured += "; Kafka Streams' collector took " + percent.format(share) + " of its CPU"
	}
	return o
}
