package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

func TestSummaryShowsEveryContenderAndFailure(t *testing.T) {
	run := madeUp()
	failFirstRound(run, wideCase, "it\x1b crashed")
	var out strings.Builder
	if err := Summary(&out, run); err != nil {
		t.Fatal(err)
	}
	wantText(t, oneLine(out.String()), "100 Millrace, no journal 200k (192k–208k)", "Broker CPU, cores Driver CPU, cores")
	wantText(t, out.String(), "wide, Millrace, round 1: it crashed")
}

func TestCompareSaysWhichWayAndHowSurely(t *testing.T) {
	base, next := madeUp(), madeUp()
	next.Scale = 0.5
	set(next, bulkCase, results.BytesPerSecond, 1.8e9)
	set(next, bulkCase, results.WriteAmplification, 1.07)
	set(next, lean, results.EndToEndP99, 3000)
	set(next, lean, results.BrokerCores, 0.05)
	set(next, hundred, results.BrokerCores, 1.8)
	failFirstRound(next, wideCase, "it crashed")
	drop(next, burstCase)
	var out strings.Builder
	if err := Compare(&out, base, next); err != nil {
		t.Fatal(err)
	}
	wantText(t, oneLine(out.String()),
		"900 (864–936) 1,800 2.00× better, beyond the spread",
		"1.07 1.02× worse, within the spread",
		"3.00 2.00× worse, beyond the spread",
		"0.0500 0.500× better, beyond the spread",
		"1.80 2.00× higher, beyond the spread",
		"1.00× same", "- failed", "only one run has them: 1.", "The runs differ", "FAILED in next")
}

func TestOneRoundHasNoSpreadToBeBeyond(t *testing.T) {
	if _, words := change(summarize([]float64{1}), summarize([]float64{2, 3}), higher); words != "better, spread unknown" {
		t.Errorf("got %q", words)
	}
}

func TestFiguresHaveThreeDigits(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{millis.format(412.4), "0.412 ms"},
		{millis.format(9996), "10.0 ms"},
		{millis.format(1_234_567), "1,230 ms"},
		{cores.format(0.001), "0.00100 cores"},
		{cores.format(0), "0 cores"},
		{percent.format(0.7), "70.0%"},
		{wholeSeconds.format(2), "2 s"},
		{recordRate.compact(999_700), "1.00M"},
		{recordRate.compact(20_040), "20.0k"},
		{fraction.format(summarize([]float64{4, 1, 2, 9}).median), "3.00"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
