package engine

import (
	"slices"
	"testing"
	"time"
)

// readyMove returns a move, of a log with two epochs, at the point where either copy may count.
func readyMove(t *testing.T) (*rig, *Move) {
	r := newRig(t, 0)
	t.Cleanup(r.world.Close)
	r.cfg.Dirs = []string{"/data", "/other"}
	r.boot()
	l, to := r.log(0), r.storage.Stores(0)[1]
	r.write(l, recipe{base: 0, epoch: 1}.build(), recipe{base: 1, epoch: 2}.build())
	var m *Move
	r.do(func() {
		to.Start(r.loop)
		m = NewMover(r.loop).Begin(l, to)
		m.MayPause = func() bool { return true }
	})
	r.await("the move to be ready", m.Ready)
	return r, m
}

// askTruncation gives it all the time that it would need.
func (r *rig) askTruncation(l *Log, end Offset) {
	r.do(func() { l.Truncate(end) })
	r.world.RunFor(10 * time.Second)
}

func TestATruncationLeavesBothLogsEqualWhileEitherMayCount(t *testing.T) {
	r, m := readyMove(t)
	r.askTruncation(m.source, 1)
	source := r.powerCycle()
	twin := r.storage.Stores(0)[1].logs[0]
	if source.End() != 2 || twin.End() != 2 || !slices.Equal(source.epochs, twin.epochs) {
		t.Fatalf("the source ends at %d with epochs %v, and its copy at %d with %v", source.End(), source.epochs, twin.End(), twin.epochs)
	}
}

func TestATruncationThatWaitedReachesTheLogThatCounts(t *testing.T) {
	for _, finish := range []bool{true, false} {
		r, m := readyMove(t)
		l, end := m.source, m.Cancel
		if r.askTruncation(l, 1); finish {
			l, end = m.Copy(), m.Finish
		}
		r.do(end)
		r.truncated(l)
		if r.want(l, recipe{base: 0, epoch: 1}.build()); l.LatestEpoch() != 1 {
			t.Errorf("the latest epoch is %d", l.LatestEpoch())
		}
	}
}
