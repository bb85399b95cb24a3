package statelog

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

func (r *rig) want(got []*kerr.Error, want ...*kerr.Error) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

// The counter does the checking, as it loads.
func TestAcknowledgedRecordsSurviveCutsAndNewEpochs(t *testing.T) {
	for seed := range uint64(10) {
		r := newRig(t, seed)
		r.boot()
		for range 12 {
			random, unanswered := r.world.Rand(), 0
			r.add(random.IntN(300_000))
			c := r.counter()
			r.do(func() {
				for range 1 + random.IntN(6) {
					unanswered++
					c.add(random.IntN(1<<random.IntN(20)), func(*kerr.Error) { unanswered-- })
				}
			})
			r.world.RunFor(time.Duration(random.IntN(3000)) * time.Microsecond)
			if random.IntN(2) == 0 {
				r.machine.PowerCut()
				r.boot()
				continue
			}
			r.do(r.newEpoch)
			if next := r.counter(); next == c || !c.closed || unanswered != 0 {
				t.Fatalf("seed %d: the old machine lives on, or left %d answers", seed, unanswered)
			}
		}
		if r.counter(); r.acknowledged < 12 {
			t.Errorf("seed %d: only %d were acknowledged", seed, r.acknowledged)
		}
	}
}

func TestFullDiskLosesNothingAndKeepsTheMachineServing(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(10), nil)
	r.machine.SetCapacity(1)

	// The last would fit in the space that the segment holds, but builds on the first.
	const large = 1<<20 - 150
	r.want(r.add(large, 100), kerr.CoordinatorNotAvailable, kerr.CoordinatorNotAvailable)
	c := r.counter()
	for range 20 {
		r.want(r.add(large), kerr.CoordinatorNotAvailable)
		r.world.RunFor(10 * time.Second)
	}
	if r.counter() != c || c.n != 1 {
		t.Fatalf("%d machines were loaded, and the first after the refusal is at %d", r.machines, c.n)
	}

	r.machine.SetCapacity(1 << 40)
	r.add(large)
	r.world.RunFor(time.Second)
	r.want(r.add(large), nil)
}

func TestCompactedLogLoadsToTheSameState(t *testing.T) {
	r := newRig(t, 1)
	r.assignment.Policy.SegmentBytes = 8 << 10
	r.assignment.Policy.Compaction = engine.Compaction{Enabled: true, MaxLagMillis: 1 << 40}
	r.boot()
	for range 200 {
		r.want(r.add(100, 100, 100), nil, nil, nil)
	}
	r.world.RunFor(time.Minute)
	before := r.counter().keys
	r.machine.PowerCut()
	r.boot()
	if after := r.counter().keys; !maps.Equal(after, before) || r.loaded > 100 {
		t.Errorf("%d records gave %v, not %v", r.loaded, after, before)
	}
}

func TestAppendsAreBounded(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1<<20, 1), kerr.RecordListTooLarge, nil)
	const size = 900_000
	r.want(r.add(size, size, size, size, size, 1), nil, nil, nil, nil, nil, kerr.CoordinatorLoadInProgress)
	r.want(r.add(1), nil)
}

func TestOnlyTheLeaderServes(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1), nil)
	c := r.counter()
	r.assignment.Leader = 2
	r.do(r.newEpoch)
	r.until("close", func() bool { return c.closed })
	r.want([]*kerr.Error{r.refusal(), c.writer.Append([]batch.Record{{}})}, kerr.NotCoordinator, kerr.NotCoordinator)
	r.assignment.Leader = 1
	r.do(r.newEpoch)
	r.want(r.add(1), nil)
}

func TestUnknownRecordIsNotSkipped(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	c, stored := r.counter(), false
	r.do(func() {
		r.want([]*kerr.Error{c.writer.Append([]batch.Record{{Key: []byte("k"), Value: []byte("not a number")}})}, nil)
		c.writer.Committed(func(err *kerr.Error) { stored = err == nil })
	})
	r.until("commit", func() bool { return stored })
	r.do(r.newEpoch)
	r.world.RunFor(time.Minute)
	if r.refusal() != kerr.CoordinatorNotAvailable || r.machines != 2 {
		t.Errorf("got %v after %d machines", r.refusal(), r.machines)
	}
}

func TestStopFinishesWhatWasAppended(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	c, idle := r.counter(), false
	var outcomes []*kerr.Error
	note := func(err *kerr.Error) { outcomes = append(outcomes, err) }
	r.do(func() {
		c.add(600_000, note)
		c.add(600_000, note)
		r.runtime.Stop()
		c.add(1, note)
		r.runtime.WhenIdle(func() { idle = true })
	})
	r.until("stop", func() bool { return idle && c.closed })
	r.want(outcomes, kerr.NotCoordinator, nil, nil)
}

func TestDamagedBatchIsNeverLoaded(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(200_000), nil) // Large enough to go straight to its segment.
	r.flipByte(100_000)
	r.do(r.newEpoch)
	r.until("offline replica", func() bool { return r.refusal() == kerr.NotCoordinator })
	if r.world.RunFor(time.Minute); r.loaded != 0 || r.machines != 2 {
		t.Errorf("%d records were loaded, by %d machines", r.loaded, r.machines)
	}
}

func TestStopEndsWhenTheEpochEndsInTheSameTurn(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	c, idle := r.counter(), false
	var outcomes []*kerr.Error
	r.do(func() {
		c.add(1, func(err *kerr.Error) { outcomes = append(outcomes, err) })
		r.runtime.Stop()
		r.newEpoch()
		r.runtime.WhenIdle(func() { idle = true })
	})
	r.until("stop", func() bool { return idle && c.closed })
	r.want(outcomes, kerr.NotCoordinator)
}

func TestNothingLoadsWhileARecordMayYetBeCommitted(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1), nil)
	r.setFollower(true, 1)
	r.want(r.add(1), kerr.CoordinatorNotAvailable) // It times out, and stays in the log.
	r.do(r.newEpoch)
	r.world.RunFor(time.Minute)
	r.want([]*kerr.Error{r.refusal()}, kerr.CoordinatorLoadInProgress)

	r.setFollower(false, 1)
	if c := r.counter(); c.n != 2 {
		t.Errorf("the new machine is at %d", c.n)
	}
}

func TestBelowTheMinimumChangesAreRefusedAndTheMachineStays(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1), nil)
	r.setFollower(false, 2)
	r.want(r.add(1), kerr.CoordinatorNotAvailable)
	r.setFollower(false, 1)
	if r.want(r.add(1), nil); r.machines != 1 {
		t.Errorf("%d machines were loaded", r.machines)
	}
}

func TestAResignedLeaderSendsItsWaitersElsewhere(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1), nil)
	r.setFollower(true, 1)
	var outcomes []*kerr.Error
	c := r.counter()
	r.do(func() { c.add(1, func(err *kerr.Error) { outcomes = append(outcomes, err) }) })
	r.world.RunFor(time.Second)
	r.do(r.replicas.Resign)
	r.until("close", func() bool { return c.closed })
	r.want(append(outcomes, r.refusal()), kerr.NotCoordinator, kerr.NotCoordinator)
}

// Within one epoch the high watermark is never in doubt, so only the log's end shows the record.
func TestNothingReloadsWhileARecordMayYetBeCommitted(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(1), nil)
	r.setFollower(true, 1)
	r.want(r.add(1), kerr.CoordinatorNotAvailable)
	r.world.RunFor(time.Minute)

	r.setFollower(false, 1)
	if c := r.counter(); c.n != 2 {
		t.Errorf("the new machine is at %d", c.n)
	}
}

func TestMachineServesOnlyOnceItHasLoaded(t *testing.T) {
	r := newRig(t, 1)
	r.boot()
	r.want(r.add(300<<10, 300<<10, 300<<10), nil, nil, nil)
	r.machine.PowerCut()
	r.boot()
	if c := r.counter(); c.n != 3 {
		t.Errorf("it serves after %d records of 3", c.n)
	}
}
