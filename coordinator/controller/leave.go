package controller

import (
	"time"

	"millrace/coordinator/metadata"
)

// leaveTimeout bounds a stop's wait for the others.
const leaveTimeout = 3 * time.Second

// departure is a Leave in progress.
type departure struct {
	done     func()
	deadline int // In the controller's ticks.
}

// Leave prepares a clean stop, on the controller's loop. It has this broker fenced, so
// that others lead its partitions, and then hands on the leadership of the quorum. done
// is called within a few seconds, and at once if the node is alone or has no quorum.
func (c *Controller) Leave(done func()) {
	c.departure = departure{done, c.ticks + c.quorum.Timing().Ticks(leaveTimeout)}
	if c.poke(); c.canHandOver() {
		self, _ := c.image.Broker(c.cfg.Broker.ID)
		c.chores.insist(nil, chore{&metadata.FenceBroker{ID: self.ID, Epoch: self.Epoch, Stopping: true}})
	}
}

func (c *Controller) canHandOver() bool {
	return c.serving && c.closed == nil && !c.quorum.Alone() && c.quorum.ReachesMajority()
}

func (c *Controller) leaveIfDone() {
	done := c.departure.done
	if done == nil {
		return
	}
	// With three voters, a successor may need this node's vote, so it stays for that.
	self, registered := c.image.Broker(c.cfg.Broker.ID)
	left := (self.Stopping || !registered) && !c.quorum.HandingOver() && c.Leader() >= 0
	if left || !c.canHandOver() || c.ticks >= c.departure.deadline {
		c.departure.done = nil
		done()
	}
}
