package suite

import (
	"context"
	"errors"
	"slices"
	"time"

	"millrace/bench/load"
	"millrace/bench/results"
)

// A sync is a write and a flush, so at slowWrites a second one takes slowSync on average.
const (
	slowSync   = 50 * time.Millisecond
	slowWrites = int(2 * time.Second / slowSync)
)

// slowDisk throttles a node that leads neither a partition nor the quorum.
func slowDisk(ctx context.Context, t *trial) error {
	nodes, err := t.cluster.FromController(ctx)
	if err != nil {
		return err
	}
	slow, normalFor := t.nodes()[nodes[2].ID-1], t.seconds(3)
	cfg := t.config(0)
	cfg.Rate, cfg.Warmup, cfg.Duration = 10_000, t.seconds(3), normalFor+t.seconds(12)
	// This moves the node to the throttle's cgroup, which is too slow to do under load.
	if err := errors.Join(t.place(ctx, &cfg, nodes[0], nodes[1], nodes[0], nodes[1]), slow.cgroup.LimitWrites(slow.disk, 0)); err != nil {
		return err
	}
	var throttled error
	var seconds time.Duration
	cfg.OnSample = func(load.Sample) {
		if seconds += time.Second; seconds == cfg.Warmup+normalFor {
			throttled = slow.cgroup.LimitWrites(slow.disk, slowWrites)
		}
	}
	result, err := t.observeReplicated(ctx, cfg, load.Append)
	if err := errors.Join(err, throttled, slow.cgroup.LimitWrites(slow.disk, 0)); err != nil {
		return err
	}
	t.Timeline = timeline(cfg, result.Timeline)
	for i, s := range t.Timeline {
		t.Timeline[i].Slow = time.Duration(i)*time.Second >= normalFor
		t.Metrics[results.WorstSecondP50] = max(t.Metrics[results.WorstSecondP50], float64(s.AckP50))
	}
	t.noteRecovery(hurtFor(t.Timeline))
	return nil
}

// hurtFor counts the slow seconds up to the last that was not normal, so a follower that
// comes back and hurts again counts. A normal second has a p50 within twice the usual from
// before, and a p99 within twice the usual or under a slow sync.
func hurtFor(timeline []results.Second) (seconds int, recovered bool) {
	first := slices.IndexFunc(timeline, func(s results.Second) bool { return s.Slow })
	if first < 1 {
		return 0, false
	}
	p50 := usual(timeline[:first], func(s results.Second) int64 { return s.AckP50 })
	p99 := usual(timeline[:first], func(s results.Second) int64 { return s.AckP99 })
	for i, s := range timeline[first:] {
		if s.Records == 0 || s.AckP50 > 2*p50 || s.AckP99 > max(2*p99, slowSync.Microseconds()) {
			seconds = i + 1
		}
	}
	return seconds, first+seconds < len(timeline)
}

// usual is the median, so that one stall does not make slow syncs look normal.
func usual(seconds []results.Second, figure func(results.Second) int64) int64 {
	var values []int64
	for _, s := range seconds {
		values = append(values, figure(s))
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
