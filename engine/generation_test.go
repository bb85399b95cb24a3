package engine

import (
	"testing"

	"millrace/netio/simio"
)

func TestKilledRunsLastCommitNeverLandsOnTheNextRuns(t *testing.T) {
	for seed := range uint64(30) {
		r, _ := startRig(t, seed)
		r.stop()
		r.boot()
		stall := r.machine.Inject(simio.Fault{Ops: simio.Write, Path: journalsName, Stall: true})
		r.must(r.offer(r.log(0), recipe{}.build()))
		r.await("the commit to stall", func() bool { return stall.Hits() > 0 })
		r.machine.Kill()
		stall.Lift()

		r.boot()
		l := r.log(0)
		r.write(l, recipe{base: l.End(), epoch: 1}.build())
		acknowledged := l.End()
		if got := r.powerCycle().End(); got != acknowledged {
			r.fatalf("the log ends at %d, but %d records were acknowledged", got, acknowledged)
		}
	}
}
