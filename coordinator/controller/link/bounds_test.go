package link

import (
	"testing"
	"time"
)

func TestOnlyASnapshotMayPassTheLargestMessage(t *testing.T) {
	w, a, b := linkedPair(t, 1)
	body := make([]byte, MaxMessage+1)
	a.do(func() {
		if p := a.Peer(2); p.Send(Raft, body) || !p.Send(Raft, body[:MaxMessage]) || !p.Send(Snapshot, body) {
			t.Error("the wrong messages were taken")
		}
	})
	if !w.RunUntil(func() bool { return len(b.received) == 2 }, time.Minute) || len(b.received[0]) != MaxMessage || len(b.received[1]) != MaxMessage+1 {
		t.Errorf("%d messages arrived, or some of another size", len(b.received))
	}
}
