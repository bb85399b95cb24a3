package replication

import (
	"testing"
	"time"
)

// A replica that is wiped and recorded again is another replica, though its broker's epoch is the same.
func TestLeaderCreditsAReplicaWithNothingThatItsPredecessorHeld(t *testing.T) {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	r.assignment.Replicas[2].InSync, r.assignment.Replicas[2].Since = false, 2
	r.publish(r.nodes[:2]...) // The predecessor follows on.
	if r.world.RunFor(3 * time.Second); len(r.changes) > 0 {
		t.Fatalf("the leader proposed %+v", r.changes[0])
	}
	r.publish(r.nodes...)
	r.until("a proposal", func() bool { return len(r.changes) > 0 })
	if isr := r.changes[0].ISR; len(isr) != 3 || isr[2].Since != 2 {
		t.Fatalf("the proposal is %+v", isr)
	}
}
