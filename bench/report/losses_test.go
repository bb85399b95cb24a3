package report

import (
	"slices"
	"strings"
	"testing"

	"millrace/bench/results"
)

func TestEveryLossToKafkaIsListed(t *testing.T) {
	run := madeUp()
	wantVerdict(t, run, "wins none", met)
	if text := targetsMarkdown(run); strings.Contains(text, "is ahead in") {
		t.Errorf("a run without a loss lists some:\n%s", text)
	}

	set(run, bulkCase.by(results.KafkaDefault), results.BytesPerSecond, 8e8, 9.1e8, 9.2e8)
	set(run, franz.by(results.KafkaDefault), results.EndToEndP50, 240, 250, 260)
	if o := wantVerdict(t, run, "wins none", missed); !strings.HasSuffix(o.measured, "in 1 beyond the spread") || !strings.HasPrefix(o.measured, "ahead in 2 of") {
		t.Errorf("measured %q", o.measured)
	}
	wantText(t, targetsMarkdown(run),
		"| Bulk writes | Acked, MB/s | 900 (864–936) | 910 (800–920) | 0.989× | worse, within the spread |",
		"| A million records a second: franz-go | End-to-end p50, ms | 0.500 (0.480–0.520) | 0.250 (0.240–0.260) | 2.00× | worse, beyond the spread |")
}

func TestALossInASingleRoundIsNotBeyondTheSpread(t *testing.T) {
	run := madeUp()
	set(run, bulkCase.by(results.KafkaDefault), results.BytesPerSecond, 2e9, 2e9, 2e9)
	run.Samples = slices.DeleteFunc(run.Samples, func(s results.Sample) bool { return s.Contender == results.KafkaDefault && s.Round > 1 })
	if o := wantVerdict(t, run, "wins none", missed); !strings.HasSuffix(o.measured, "in 0 beyond the spread") {
		t.Errorf("measured %q", o.measured)
	}
}

func TestACaseWithoutBothSidesIsNoWin(t *testing.T) {
	for _, spoil := range []func(*results.Run){
		func(run *results.Run) { drop(run, bulkCase) },
		func(run *results.Run) { failFirstRound(run, bulkCase, "it crashed") },
		func(run *results.Run) { failFirstRound(run, bulkCase.by(results.KafkaDefault), "it crashed") },
	} {
		run := madeUp()
		spoil(run)
		wantVerdict(t, run, "wins none", notMeasured)
	}
}
