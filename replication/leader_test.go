package replication

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

func TestFollowersSyncWhileTheLeaderDoes(t *testing.T) {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	stall := r.nodes[0].stallDisk()
	p := r.nodes[0].send(10, nil)
	r.until("the follower to be ahead", func() bool { return r.nodes[1].replica().log.DurableEnd() == 2 })
	p.wantWaitingAfter(time.Second)
	stall.Lift()
	p.want(nil)
}

func TestBatchesLargerThanTheWindowPass(t *testing.T) {
	r := newRig(t, func(c *ManagerConfig) { c.Fetches = 1 })
	var all []*sent
	for _, size := range []int{10, 40 << 10, 10, 3 << 20, 90 << 10, 10} {
		all = append(all, r.nodes[0].send(size, nil))
	}
	for _, p := range all {
		p.want(nil)
	}
}

func TestStalledFollowerHoldsOnlyItsWindow(t *testing.T) {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	stall := r.nodes[2].stallDisk()
	var last *sent
	for range 300 {
		last = r.nodes[0].send(10<<10, nil)
	}
	last.wantWaitingAfter(time.Second)
	cfg := &r.nodes[2].cfg
	if held, window := r.nodes[2].links.sources[0].held, cfg.Fetches*cfg.FetchBytes; held < window/2 || held > window+2*cfg.FetchBytes {
		t.Fatalf("the follower holds %d bytes, with a window of %d", held, window)
	}
	stall.Lift()
	last.want(nil)
}

func TestProposedMemberCountsUntilThePartitionEpochMoves(t *testing.T) {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	r.assignment.Replicas[2].InSync = false
	r.publish(r.nodes...)
	r.until("a proposal", func() bool { return len(r.changes) > 0 })
	if c := r.changes[0]; len(c.ISR) != 3 || c.ISR[2] != (InSync{Node: 2, BrokerEpoch: 1, Since: 1}) {
		t.Fatalf("the proposal is %+v", c)
	}
	r.nodes[2].stallDisk()
	p := r.nodes[0].send(10, nil)
	p.wantWaitingAfter(3 * time.Second)
	if len(r.changes) < 2 {
		t.Fatal("the proposal was not repeated")
	}
	r.publish(r.nodes...) // The controller declined.
	p.want(nil)
}

func TestLeaderCutOffFromEveryoneSendsProducersAway(t *testing.T) {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	r.world.Cut(r.nodes[0].machine, r.nodes[1].machine)
	r.nodes[0].send(10, nil).want(kerr.NotLeaderForPartition)
	if end := r.nodes[0].replica().highWatermark; end != 1 {
		t.Fatalf("the high watermark is %d", end)
	}
}

func TestProduceTimesOutOnAFollowerThatMayLag(t *testing.T) {
	r := newRig(t, func(c *ManagerConfig) { c.MaxLag = time.Hour })
	r.nodes[1].stallDisk()
	r.nodes[0].send(10, nil).want(kerr.RequestTimedOut)
}

func TestBatchCannotOvertakeOneRefusedJustBeforeTheElection(t *testing.T) {
	type number struct {
		epoch    int16
		sequence int32
	}
	for name, c := range map[string]struct {
		refused   []number
		due, next number
	}{
		"alone":                    {[]number{{0, 0}}, number{0, 0}, number{0, 1}},
		"before a later one":       {[]number{{0, 4}, {0, 6}}, number{0, 4}, number{0, 5}},
		"after a later one":        {[]number{{0, 6}, {0, 4}}, number{0, 4}, number{0, 5}},
		"among an older epoch's":   {[]number{{0, 1}, {1, 4}, {0, 2}}, number{1, 4}, number{1, 5}},
		"where the sequence wraps": {[]number{{0, 1}, {0, math.MaxInt32}, {0, 2}}, number{0, math.MaxInt32}, number{0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.nodes[0].send(10, nil).want(nil)
			send := func(n number) *sent {
				return r.nodes[1].send(10, &batch.Producer{ID: 7, Epoch: n.epoch, BaseSequence: n.sequence})
			}
			for _, n := range c.refused {
				send(n).want(kerr.NotLeaderForPartition)
			}
			r.elect(1, r.nodes...)
			send(c.next).want(kerr.NotEnoughReplicas)
			send(c.due).want(nil)
			send(c.next).want(nil)
		})
	}
}

func TestGapBehindARefusedBatchIsNotBlamedOnItsProducer(t *testing.T) {
	r := newRig(t, nil)
	send := func(n int32) *sent { return r.nodes[0].send(10, &batch.Producer{ID: 7, BaseSequence: n}) }
	send(0).want(nil)
	r.assignment.MinInSync, r.assignment.Replicas[2].InSync = 3, false
	r.publish(r.nodes...)
	send(1).want(kerr.NotEnoughReplicas)
	r.assignment.Replicas[2].InSync = true
	r.publish(r.nodes...)
	send(2).want(kerr.NotEnoughReplicas)
	send(1).want(nil)
	send(2).want(nil)
	r.world.RunFor(refusalLife + time.Second)
	send(9).want(kerr.OutOfOrderSequenceNumber)
}

func TestLateRetryToAnEarlierLeaderIsStillKnown(t *testing.T) {
	r := newRig(t, nil)
	send := func(n int32) *sent {
		p := r.nodes[r.assignment.Leader].send(10, &batch.Producer{ID: 7, BaseSequence: n})
		p.want(nil)
		return p
	}
	for n := range int32(32) {
		if n%8 == 0 {
			r.elect(n/8%3, r.nodes...)
		}
		send(n)
	}
	for n := int32(3); n < 8; n++ { // The last that the first leader took.
		if at := send(n).BaseOffset; at != batch.Offset(n) {
			t.Errorf("the retry of batch %d got offset %d", n, at)
		}
	}
}

func TestFollowerReusesItsFrameAndGrantsItAgain(t *testing.T) {
	r := newRig(t, nil)
	for range 200 {
		r.nodes[0].send(1000, nil).want(nil)
	}
	r.world.RunFor(50 * time.Millisecond)
	for i, n := range r.nodes[1:] {
		if s := n.links.sources[0]; len(s.spare) > 2 || s.held != 0 || s.granted != s.window() {
			t.Errorf("follower %d made %d frames, holds %d bytes and has granted %d", i+1, len(s.spare), s.held, s.granted)
		}
	}
}
