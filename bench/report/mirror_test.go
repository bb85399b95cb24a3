package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

// madeUpMirror is madeUp for the mirror part.
func madeUpMirror() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.MirrorPart, nil
	for c, rate := range map[results.Contender]float64{results.MillraceMirror: 4e6, results.MirrorMaker: 1e6} {
		for _, roundTrip := range results.MirrorRoundTrips {
			for _, codec := range results.MirrorCodecs {
				add(run, key{results.MirrorDrain, results.Across(roundTrip, codec), c}, results.Metrics{results.CopiedPerSecond: rate, results.CopiedPerCPUSecond: rate})
			}
			add(run, key{results.MirrorLag, results.Across(roundTrip, "none"), c}, results.Metrics{results.EndToEndP99: 1e10 / rate})
		}
	}
	return run
}

func TestMirrorRewritesOnlyItsOwnSections(t *testing.T) {
	s := newSite(t, "")
	others := s.write(t, madeUpTransactions())
	added, kept := strings.CutPrefix(s.write(t, madeUpMirror()), others)
	if !kept {
		t.Errorf("it changed the others' sections:\n%s", added)
	}
	wantText(t, added, "Of 10 targets: 10 met", "| 50ms-lz4 | MirrorMaker 2 | 1.00M", "| 0ms-none | Millrace mirror | 4.00M")
}

func TestMirrorUnderThreeTimesAsThriftyMissesItsTarget(t *testing.T) {
	run := madeUpMirror()
	set(run, key{results.MirrorDrain, results.Across(results.MirrorDistance, "lz4"), results.MillraceMirror}, results.CopiedPerCPUSecond, 2.99e6)
	wantVerdict(t, run, "50 ms of round trip, lz4: 3×", missed)
	wantVerdict(t, run, "50 ms of round trip, uncompressed: 3×", met)
}
