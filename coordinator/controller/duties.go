package controller

import (
	"time"

	"millrace/coordinator/metadata"
)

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
	for b := range c.quorum.Image().Brokers() {
		if record, _ := c.verdict(b); record != nil {
			return true
		}
	}
	return c.duties.upkeepDue || c.duties.voters != c.quorum.Roster().Voters()
}

// verdict returns the record that fences or unfences a broker, if it needs one.
func (c *Controller) verdict(b metadata.Broker) (_ metadata.Record, cause string) {
	if b.Fenced && !b.Stopping && c.quorum.Fit(b) {
		return &metadata.UnfenceBroker{ID: b.ID, Epoch: b.Epoch}, ""
	}
	if cause = c.quorum.Unfit(b); !b.Fenced && cause != "" {
		return &metadata.FenceBroker{ID: b.ID, Epoch: b.Epoch}, cause
	}
	return nil, ""
}

func (c *Controller) doDuties(b *batch) {
	// A broker that has registered in this batch is in another epoch, and so is spared.
	for broker := range c.quorum.Image().Brokers() {
		record, cause := c.verdict(broker)
		if record == nil || b.plan.Apply(record) != nil {
			continue
		}
		if b.records = append(b.records, record); cause != "" {
			c.cfg.Logger.Warn("fencing a node", "node", broker.ID, "cause", cause)
		} else {
			c.cfg.Logger.Info("unfencing a node", "node", broker.ID)
		}
	}
	if voters := b.roster.Voters(); voters != c.duties.voters {
		b.record(b.plan.votersChanged(voters)...)
	}
	if c.duties.upkeepDue {
		b.record(b.plan.upkeep()...)
	}
	c.duties = duties{voters: b.roster.Voters()}
}
