package uring

import (
	"time"

	"millrace/netio"
)

const (
	// coldLaneWidth is how many reads of a loop may wait for the disk at a time. Each
	// holds one of the kernel's workers, which writes and syncs need too.
	coldLaneWidth = 4
	// A loop counts as committing for commitMemory after each Durable write.
	commitMemory = 100 * time.Millisecond
	// While it is, each cold read is followed by a rest of coldRest times its own
	// length, up to maxColdRest.
	coldRest    = 3
	maxColdRest = 20 * time.Millisecond
)

// A coldLane admits the reads that must go to the disk. A reader who is catching up
// would keep the device's queue full, and every commit would wait behind it. So
// while the loop is committing, reads go one at a time and leave the device mostly
// idle. Otherwise they have it to themselves.
type coldLane struct {
	queue
	inKernel int

	// Readings of Loop.Elapsed.
	committingUntil, began, restUntil time.Duration
}

// delay is how long the next read must wait: zero, a duration, or Forever if it
// takes a completion or there is none.
func (c *coldLane) delay(now time.Duration) time.Duration {
	switch committing := now < c.committingUntil; {
	case c.len == 0 || c.inKernel >= coldLaneWidth || committing && c.inKernel > 0:
		return netio.Forever
	case committing:
		return max(0, c.restUntil-now)
	}
	return 0
}

func (c *coldLane) committed(now time.Duration) { c.committingUntil = now + commitMemory }

func (c *coldLane) admit(now time.Duration) *slot {
	c.inKernel++
	c.began = now
	return c.pop()
}

func (c *coldLane) finished(now time.Duration) {
	c.inKernel--
	c.restUntil = now + min(coldRest*(now-c.began), maxColdRest)
}
