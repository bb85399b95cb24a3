package member

import (
	"sync/atomic"
	"time"
)

// A clock says when to commit. It is cheap enough to ask after every record, however slow those are.
type clock struct {
	interval time.Duration
	timer    *time.Timer
	due      atomic.Bool
	rung     chan struct{}
}

func newClock(interval time.Duration) *clock {
	c := &clock{interval: interval, rung: make(chan struct{}, 1)}
	c.timer = time.AfterFunc(interval, c.ring)
	return c
}

func (c *clock) ring() {
	c.due.Store(true)
	offer(c.rung, struct{}{})
}

func (c *clock) restart() {
	c.due.Store(false)
	c.timer.Reset(c.interval)
}
