package replication

import (
	"testing"
	"time"
)

func TestABatchQueuesUntilItsOwnCommitBegins(t *testing.T) {
	const stall = 200 * time.Millisecond
	leader := newRig(t, nil).nodes[0]
	leader.send(100, nil).want(nil)
	disk := leader.stallDisk()
	first, second := leader.send(100, nil), leader.send(100, nil)
	second.wantWaitingAfter(stall)
	disk.Lift()
	second.want(nil)
	if at := first.Times; at.Staged-first.arrival >= stall || at.Durable-at.Staged < stall {
		t.Errorf("the batch whose commit stalled came at %v, and has %+v", first.arrival, at)
	}
	if at := second.Times; at.Staged-second.arrival < stall || at.Durable-at.Staged >= stall {
		t.Errorf("the batch behind it came at %v, and has %+v", second.arrival, at)
	}
}
