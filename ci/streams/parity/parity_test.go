package parity

import (
	"flag"
	"fmt"
	"testing"

	"millrace/streams/ondisk"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many inputs to compare")
	firstSeed = flag.Uint64("seed", 1, "the first input's seed")
)

func TestWindowsAndJoinsAgreeWithKafkaStreams(t *testing.T) {
	millrace, awaitKafka := startMillrace(t), launchKafka(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			cases := allCases(seed)
			millrace.writeInput(t, cases)
			reference := startReference(t, millrace, fmt.Sprint("reference-", seed), cases)
			onMillrace := runGo(t, millrace, nil, cases)
			kafka := awaitKafka(t)
			kafka.writeInput(t, cases)
			onKafka := runGo(t, kafka, ondisk.Dir(t.TempDir()), cases)

			for c, want := range reference.finish(t) {
				c.mustCoverSituations(t)
				c.mustBeTelling(t, want)
				c.applyKnownDifferences(want.results)
				c.mustAgree(t, "on Millrace, in memory", onMillrace[c], want)
				c.mustAgree(t, "on Kafka, on disk", onKafka[c], want)
			}
		})
	}
}
