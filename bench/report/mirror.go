package report

import (
	"fmt"

	"millrace/bench/results"
)

// mirrorSections are all that a run of the mirror part rewrites.
func mirrorSections(run *results.Run) []section {
	targets := section{"mirror-targets", "Mirroring", targetsMarkdown(run) + "\n" + setupLine(run)}
	return append([]section{targets}, scenarioSections(run, nil)...)
}

func (j judge) mirror() []target {
	var targets []target
	for _, roundTrip := range results.MirrorRoundTrips {
		name := fmt.Sprintf("%d ms of round trip", roundTrip.Milliseconds())
		for _, codec := range results.MirrorCodecs {
			k, backlog := key{results.MirrorDrain, results.Across(roundTrip, codec), results.MillraceMirror}, name+", "+codec
			if codec == "none" {
				backlog = name + ", uncompressed"
			}
			targets = append(targets,
				target{backlog, "3× MirrorMaker's records for a CPU second", j.thrift(k)},
				target{backlog, "throughput reported beside MirrorMaker's", j.versus(k, results.MirrorMaker, results.CopiedPerSecond, atLeast(0))})
		}
		k := key{results.MirrorLag, results.Across(roundTrip, "none"), results.MillraceMirror}
		targets = append(targets, target{name + ", " + recordRate.format(results.MirrorRate), "p99 lag reported beside MirrorMaker's",
			j.onSchedule(k, j.versus(k, results.MirrorMaker, results.EndToEndP99, atLeast(0)))})
	}
	return targets
}

// thrift judges the records for a CPU second, and says so if MirrorMaker was not warm.
func (j judge) thrift(k key) outcome {
	o := j.versus(k, results.MirrorMaker, results.CopiedPerCPUSecond, atLeast(3))
	if compiling := k.by(results.MirrorMaker).figure(j.run, results.CompilerCores).median; compiling > warmLimit {
		o.measured += "; MirrorMaker was still compiling, on " + cores.format(compiling)
	}
	return o
}
