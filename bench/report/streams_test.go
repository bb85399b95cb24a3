package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

// madeUpStreams is madeUp for the streams part.
func madeUpStreams() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.StreamsPart, nil
	for c, cost := range map[results.Contender]float64{results.MillraceStreams: 1, results.KafkaStreams: 5} {
		for _, state := range results.StateKinds {
			add(run, key{results.StreamsCount, state, c}, results.Metrics{
				results.CountedPerSecond: 1e6 / cost, results.CounterCPUPerRecord: cost, results.CounterRSS: cost * (50 << 20),
			})
			add(run, key{results.StreamsRestore, state, c}, results.Metrics{results.RestoreSeconds: cost})
		}
	}
	return run
}

func TestStreamsRewritesOnlyItsOwnSections(t *testing.T) {
	s := newSite(t, "")
	others := s.write(t, madeUpMirror())
	added, kept := strings.CutPrefix(s.write(t, madeUpStreams()), others)
	if !kept {
		t.Errorf("it changed the others' sections:\n%s", added)
	}
	wantText(t, added, "Of 8 targets: 8 met", "| disk | Kafka Streams | 200k", "| memory | Millrace streams | 1.00M")
}

func TestStreamsMissesItsTargetsIfSlowerOrOverAQuarterOfTheMemory(t *testing.T) {
	run := madeUpStreams()
	set(run, key{results.StreamsCount, results.InMemory, results.MillraceStreams}, results.CountedPerSecond, 199e3)
	set(run, key{results.StreamsCount, results.OnDisk, results.MillraceStreams}, results.CounterRSS, 63<<20)
	wantVerdict(t, run, "State in memory: a windowed count", missed)
	wantVerdict(t, run, "State in memory: in a quarter", met)
	wantVerdict(t, run, "State on disk: a windowed count", met)
	wantVerdict(t, run, "State on disk: in a quarter", missed)
}
