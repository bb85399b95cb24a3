package uring

import (
	"testing"
	"time"

	"millrace/netio"
)

func TestColdReadsYieldTheDiskOnlyToALoopThatCommits(t *testing.T) {
	const ms = time.Millisecond
	var lane coldLane
	wantDelay := func(now, want time.Duration) {
		t.Helper()
		if got := lane.delay(now); got != want {
			t.Fatalf("at %v the next read waits %v, want %v", now, got, want)
		}
	}
	wantDelay(0, netio.Forever)
	for range 2 * coldLaneWidth {
		lane.push(&slot{})
	}
	for range coldLaneWidth {
		wantDelay(0, 0)
		lane.admit(0)
	}
	wantDelay(0, netio.Forever)

	lane.committed(ms)
	for range coldLaneWidth {
		wantDelay(2*ms, netio.Forever)
		lane.finished(2 * ms)
	}
	wantDelay(2*ms, coldRest*2*ms)
	wantDelay(ms+commitMemory, 0)
}
