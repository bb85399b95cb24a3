package replication

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
)

func judgeDisks(c *ManagerConfig) { c.SlowSync = 20 * time.Millisecond }

func TestIdleDiskIsNoYardstick(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		ours, theirs syncTimes
		slow         bool
	}{
		{syncTimes{25 * ms, 25 * ms}, syncTimes{ms, ms}, true},
		{syncTimes{25 * ms, 25 * ms}, syncTimes{0, ms}, true},
		{syncTimes{25 * ms, 25 * ms}, syncTimes{0, 25 * ms}, false},
		{syncTimes{25 * ms, 25 * ms}, syncTimes{}, false},
		{syncTimes{2000 * ms, 0}, syncTimes{}, true},
		{syncTimes{0, 25 * ms}, syncTimes{ms, ms}, false},
		{syncTimes{19 * ms, 19 * ms}, syncTimes{ms, ms}, false},
	} {
		if got := c.ours.slowerThan(c.theirs, 20*ms); got != c.slow {
			t.Errorf("%v against %v: slow is %v", c.ours, c.theirs, got)
		}
	}
}

func (r *rig) wantOnlyResignations() {
	r.until("a proposal", func() bool { return len(r.changes) > 0 })
	r.world.RunFor(10 * time.Second)
	if i := slices.IndexFunc(r.changes, func(c ISRChange) bool { return !c.Resign || len(c.ISR) != 3 }); i >= 0 {
		r.Fatalf("the leader proposed %+v", r.changes[i])
	}
}

func TestLeaderThatCannotMakeASegmentResigns(t *testing.T) {
	r := newRig(t, judgeDisks)
	r.world.RunFor(time.Second)
	r.nodes[0].machine.Inject(simio.Fault{Ops: simio.Changes, Stall: true})
	p := r.nodes[0].send(10, nil)
	r.wantOnlyResignations()
	p.want(kerr.RequestTimedOut)
}

func TestLeaderWhoseReadsStallResigns(t *testing.T) {
	r := newRig(t, judgeDisks)
	r.nodes[0].send(10, nil).want(nil)
	r.nodes[0].machine.Inject(simio.Fault{Ops: simio.Read, Stall: true})
	stalls := []*simio.Fault{r.nodes[1].stallDisk(), r.nodes[2].stallDisk()}
	for range 8 { // More than the window, so the rest must come from the file.
		r.nodes[0].send(200<<10, nil)
	}
	r.world.RunFor(500 * time.Millisecond)
	stalls[0].Lift()
	stalls[1].Lift()
	r.wantOnlyResignations()
}
