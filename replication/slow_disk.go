package replication

import "time"

const (
	// slowRatio is how many times another's a disk's syncs must take to count as slow.
	// When all are slow alike, nothing is gained by dropping one.
	slowRatio = 4
	// verdictTicks is how long a disk must stay slow, or recovered, to be treated so.
	verdictTicks = 10
)

// A diskContest compares the syncs at the two ends of a link. Each end times its own,
// so distance does not count against a follower.
type diskContest struct {
	theirs               time.Duration // As last reported.
	theirsSlow, oursSlow verdict
}

func (c *diskContest) tick(ours, threshold time.Duration) {
	slower := func(a, b time.Duration) bool { return threshold > 0 && a > threshold && a > slowRatio*b }
	c.theirsSlow.observe(slower(c.theirs, ours))
	c.oursSlow.observe(slower(ours, c.theirs))
}

// fit reports whether the follower's disk is not even under suspicion.
func (c *diskContest) fit() bool { return c.theirsSlow == verdict{} }

// A verdict changes only after verdictTicks observations in a row against it.
type verdict struct {
	holds   bool
	against int
}

func (v *verdict) observe(holds bool) {
	if holds == v.holds {
		v.against = 0
	} else if v.against++; v.against == verdictTicks {
		*v = verdict{holds: holds}
	}
}
