package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

var compactionCase = millrace(results.Compaction, results.Only)

// madeUpGroups is madeUp for the group part.
func madeUpGroups() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.GroupPart, nil
	for i, c := range brokers {
		for _, protocol := range []results.Variant{results.Classic, results.Consumer} {
			add(run, key{results.Groups, protocol, c}, results.Metrics{results.SettleSeconds: 6, results.CommitsPerSecond: 6e4 / float64(1+i)})
		}
	}
	add(run, compactionCase, results.Metrics{
		results.Offered: 1e5, results.RecordsPerSecond: 1e5, results.AloneAckP99: 1000, results.AckP99: 2000, results.PeakRSS: 100 << 20,
		results.CompactedInWindow: 0.5,
	})
	return run
}

func TestEachPartRewritesOnlyItsOwnSections(t *testing.T) {
	s := newSite(t, "")
	logs := s.write(t, madeUp())
	both := s.write(t, madeUpGroups())
	added, kept := strings.CutPrefix(both, logs)
	if !kept || s.write(t, madeUp()) != both || strings.Contains(logs, "ompaction") {
		t.Errorf("one part wrote the other's sections:\n%s", both)
	}
	wantText(t, added, "Of 8 targets: 8 met", "3.00× (60.0k against 20.0k commits/s)", "Set-up: Millrace at commit abc1234; Kafka 4.4.0;",
		"<!-- begin groups -->", "| classic | Kafka default | 6.00 (5.76–6.24) |", "<!-- begin compaction -->")
}

func TestP99MayOnlyDoubleAndBothSidesMustBeAtWork(t *testing.T) {
	for m, value := range map[results.Metric]float64{results.AckP99: 2001, results.RecordsPerSecond: 9e4, results.CompactedInWindow: 0} {
		run := madeUpGroups()
		wantVerdict(t, run, "at most doubles", met)
		set(run, compactionCase, m, value)
		wantVerdict(t, run, "at most doubles", missed)
	}
}

func TestGroupThatFailsARoundHasNotSettled(t *testing.T) {
	run := madeUpGroups()
	failFirstRound(run, millrace(results.Groups, results.Consumer), "the group did not settle")
	wantVerdict(t, run, "consumer protocol: settles", notMeasured)
	wantVerdict(t, run, "classic protocol: settles", met)
}
