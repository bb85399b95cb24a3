package controller

import "time"

const upkeepInterval = time.Second

// duties is the state of what the leader does unasked.
type duties struct {
	voters    int // As votersChanged was last told.
	upkeepDue bool
}

func (c *Controller) tickDuties() {
	if c.ticks%c.quorum.Timing().Ticks(upkeepInterval) == 0 && !c.quorum.Alone() {
		c.duties.upkeepDue = true
	}
}

// dutyCalls reports whether the leader has cause for a batch of its own.
func (c *Controller) dutyCalls() bool {
	if c.quorum.Alone() {
		return false
	}
	return c.verdictDue() || c.duties.upkeepDue || c.duties.voters != c.quorum.Roster().Voters()
}

func (c *Controller) doDuties(b *batch) {
	c.recordVerdicts(b)
	if voters := b.roster.Voters(); voters != c.duties.voters {
		b.record(b.plan.votersChanged(voters)...)
	}
	if c.duties.upkeepDue {
		b.record(b.plan.upkeep()...)
	}
	c.duties = duties{voters: b.roster.Voters()}
}
