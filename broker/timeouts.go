package broker

import (
	"errors"
	"time"

	"millrace/broker/quota"
)

// checkTimeouts runs at least once per read timeout, and so no request has to
// touch the timer.
func (c *conn) checkTimeouts() {
	limits, now := &c.shard.node.limits, c.shard.loop.Elapsed()
	next := now + min(limits.ReadTimeout, limits.IdleTimeout)
	switch deadline, cause := c.deadline(now); {
	case deadline > now:
		next = min(next, deadline)
	case cause == nil:
		c.abort()
	default:
		c.refuse(cause)
		c.abort()
	}
	c.shard.loop.After(&c.timer, next-now)
}

var (
	errHalfSent = errors.New("it stopped in the middle of a request for longer than request.read.timeout.ms")
	errNotRead  = errors.New("it has stopped reading its answers")
	errLongWait = errors.New("a request has waited for its quota for longer than connections.max.idle.ms")
)

// deadline is when the client will have kept the broker waiting too long.
func (c *conn) deadline(now time.Duration) (time.Duration, error) {
	deadline, cause := c.trafficDeadline(now)
	if due, late := c.login.deadline(); late != nil && due < deadline {
		return due, late
	}
	return deadline, cause
}

// trafficDeadline has no cause for an idle connection, since closing that is routine. One
// with a parked call counts as idle, since its client may be long gone.
func (c *conn) trafficDeadline(now time.Duration) (time.Duration, error) {
	limits := &c.shard.node.limits
	switch {
	case c.transport.shaking:
		return c.login.due, errSlowHandshake
	case c.in.midRequest():
		return c.in.progressed + limits.ReadTimeout, errHalfSent
	case c.out.busy():
		patience := limits.IdleTimeout
		if c.shard.memory.contended() {
			patience = min(patience, limits.ReadTimeout)
		}
		return c.out.progressedAt(now) + patience, errNotRead
	case c.produces.len > 0 || c.solo.present && c.solo.unpark == nil || c.in.starved:
		return now + limits.IdleTimeout, nil
	case c.meter.waiting: // Nothing is read meanwhile, so a hang-up would go unseen.
		return c.active + max(limits.IdleTimeout, quota.MaxAdvance), errLongWait
	}
	return c.active + limits.IdleTimeout, nil
}
