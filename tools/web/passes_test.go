package web

import (
	"strconv"
	"testing"
	"time"

	"millrace/broker"
)

func TestPassesExpireAndAreBounded(t *testing.T) {
	ps, now := newPasses(time.Hour), time.Now()
	ps.now = func() time.Time { return now }
	held := func(i int) bool {
		_, ok := ps.find(strconv.Itoa(i))
		return ok
	}
	for i := range maxPassesPerUser + 1 {
		now = now.Add(time.Second)
		ps.add(strconv.Itoa(i), pass{visitor: new(broker.Node).Self()})
	}
	if held(0) || !held(1) || len(ps.held) != maxPassesPerUser {
		t.Errorf("the oldest is held: %t; the next: %t; %d in all", held(0), held(1), len(ps.held))
	}
	if now = now.Add(time.Hour - time.Second); held(1) || !held(maxPassesPerUser) {
		t.Errorf("after an hour the oldest is held: %t; the newest: %t", held(1), held(maxPassesPerUser))
	}
}
