package replication

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The node leads again, but cannot know what became of those offsets in between.
func TestWaiterIsFailedWhenItsLeaderBeginsAnotherEpoch(t *testing.T) {
	for name, slow := range map[string]int{"waiting for the leader's disk": 0, "waiting for a follower": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.nodes[0].send(10, nil).want(nil)
			stall := r.nodes[slow].stallDisk()
			p := r.nodes[0].send(10, nil)
			p.AcksAll = slow != 0
			p.wantWaitingAfter(time.Second)

			r.elect(0, r.nodes...)
			stall.Lift()
			p.want(kerr.NotLeaderForPartition)
		})
	}
}

func TestFollowerTakesNothingMoreFromADeposedLeader(t *testing.T) {
	r := newRig(t, nil)
	deposed, follower := r.nodes[0], r.nodes[1]
	deposed.send(10, nil).want(nil)

	r.elect(2, follower) // The others have yet to hear.
	deposed.send(10, nil).wantWaitingAfter(time.Second)
	if end := follower.replica().log.End(); end != 1 {
		t.Fatalf("the follower's log ends at %d", end)
	}
}

// Batches that wait for the leader's last commit have been offered to nobody.
func TestStalledLeaderBlamesNoFollower(t *testing.T) {
	r := newRig(t, nil) // It judges no disk, so no resignation comes first.
	leader := r.nodes[0]
	leader.send(10, nil).want(nil)
	leader.stallDisk()
	leader.send(10, nil).wantWaitingAfter(time.Second)
	leader.send(10, nil).wantWaitingAfter(3 * leader.cfg.MaxLag)
	if len(r.changes) > 0 {
		t.Fatalf("the leader proposed %+v", r.changes[0])
	}
}
